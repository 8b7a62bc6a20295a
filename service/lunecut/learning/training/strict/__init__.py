"""The method of García-Palomares and Manzanilla-Salazar (2012): every step claims rows of one class only."""

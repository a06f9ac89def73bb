"""The public functions, which put the layers below together. Import them from `flowkb`, not from here."""

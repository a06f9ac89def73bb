"""The `kb` command: parsing arguments and printing. It calls only what `flowkb` exports. Private."""

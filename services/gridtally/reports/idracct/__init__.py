"""The programs `idracct` and `idrproj`, as users of the Jean Zay supercomputer know them."""

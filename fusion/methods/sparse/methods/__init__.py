"""The sparse methods beside `sr`. Each holds only what sets it apart."""

"""What the tests share: servers, made images and archives."""

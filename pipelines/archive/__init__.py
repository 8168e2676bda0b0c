"""From one listing to the files of each scene. No image is opened here."""

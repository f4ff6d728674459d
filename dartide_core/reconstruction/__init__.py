"""From one picture to an animal. The backbone needs the `pictures` extra."""

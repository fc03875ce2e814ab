"""The named methods: their settings, defaults and presets, and how each becomes a GAN."""

"""The fine-tuning benchmark on WebNLG."""

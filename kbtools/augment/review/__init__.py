"""Applying a reviewed sheet to a knowledge base."""

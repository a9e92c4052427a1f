"""Servers, data and commands that tests share."""

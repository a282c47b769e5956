"""Models from models. Each function gives an ordinary `Model`, so they compose."""

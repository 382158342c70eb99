"""The live counts over the summary topic, on Faust."""

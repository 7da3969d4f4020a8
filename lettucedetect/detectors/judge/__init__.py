"""What a language model is asked, and what is made of its replies."""

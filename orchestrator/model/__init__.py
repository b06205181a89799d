"""A saved model: opening it, predicting, teaching and forgetting. Only teaching imports a data source."""

"""Make the further predictions that `challenge:` asks for. They are judged like any others."""

"""HTML, Markdown and JUnit, drawn from the evidence record alone."""

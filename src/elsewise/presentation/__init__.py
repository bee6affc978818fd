"""All that people read: sentences, letters, the report and its drawings, in the words of a glossary."""

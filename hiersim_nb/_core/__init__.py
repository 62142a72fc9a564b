"""What the methods are built on: checks, folds and searches, arrays, parallel work, their list."""

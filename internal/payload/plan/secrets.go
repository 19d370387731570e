package plan

import "regexp"

// Scrubbed replaces each secret value that was removed.
const Scrubbed = "REDACTED"

var credentials = regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----.*?(?:-----END [A-Z ]*-----|\z)|\b[a-z0-9]{6}\.[a-z0-9]{16}\b`)

// Mask replaces the private keys and bootstrap tokens in text.
func Mask(text string) string { return credentials.ReplaceAllLiteralString(text, Scrubbed) }

// Public reports whether a published file is certain not to have come from a Secret.
type Public func(File) bool

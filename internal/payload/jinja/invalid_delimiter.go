package jinja

import "strings"

// FindInvalidDelimiter returns the first line of a whole document on which Jinja would see the
// start of a tag and Parse sees text, as in ${#list[@]}. It is zero if there is none.
func FindInvalidDelimiter(document string) int {
	inRaw := false
	for _, p := range scan([]string{document})[0] {
		if p.isRawMarker() {
			inRaw = !inRaw
		}
		if at := nextDelimiter(p.source, 0); p.kind == text && !inRaw && at >= 0 {
			return 1 + strings.Count(document[:p.offset+at], "\n")
		}
	}
	return 0
}

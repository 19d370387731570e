package gotemplate

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"text/template"
)

// buildFunctions replaces the built-in functions that allocate with versions that count towards the limits.
func (r *Runner) buildFunctions() template.FuncMap {
	metered := func(function func(...any) string) func(...any) (string, error) {
		return func(arguments ...any) (string, error) {
			size := 0
			for _, argument := range arguments {
				size += estimateSize(argument)
			}
			return r.allocateResult(size, func() string { return function(arguments...) })
		}
	}
	return template.FuncMap{
		"print":    metered(fmt.Sprint),
		"println":  metered(fmt.Sprintln),
		"html":     metered(template.HTMLEscaper),
		"js":       metered(template.JSEscaper),
		"urlquery": metered(template.URLQueryEscaper),
		"printf": func(format string, arguments ...any) (string, error) {
			return r.allocateResult(estimatePrintfSize(format, arguments), func() string { return fmt.Sprintf(format, arguments...) })
		},
	}
}

// allocateResult checks the estimated size against the limits before it allocates.
func (r *Runner) allocateResult(estimate int, build func() string) (string, error) {
	if estimate > MaxValue {
		return "", errValue
	}
	if r.bytes+estimate > MaxBytes {
		return "", errBytes
	}
	result := build()
	r.bytes += max(estimate, len(result))
	return result, nil
}

func estimateSize(argument any) int {
	if text, isText := argument.(string); isText {
		return len(text)
	}
	const anyOtherValue = 32
	return anyOtherValue
}

var (
	verbFlags = regexp.MustCompile(`%[-+# \d.*\[\]]*`)
	width     = regexp.MustCompile(`\d+|\*`)
)

// estimatePrintfSize returns an upper bound: any verb may print the largest argument, and any * may
// take the largest number as its width.
func estimatePrintfSize(format string, arguments []any) int {
	size, largest, widest := len(format), 0, 0
	for _, argument := range arguments {
		size += estimateSize(argument)
		largest = max(largest, estimateSize(argument))
		if number, isNumber := argument.(int); isNumber {
			widest = max(widest, min(max(number, -number), MaxBytes))
		}
	}
	for _, flags := range verbFlags.FindAllString(format, -1) {
		if strings.Contains(flags, "[") {
			size += 2 * largest
		}
		for _, written := range width.FindAllString(flags, -1) {
			if number, _ := strconv.Atoi(written); written != "*" {
				size += min(number, MaxBytes)
			} else {
				size += widest
			}
		}
	}
	return size
}

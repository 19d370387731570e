// Package check implements `bootstream check`. It validates manifests offline, and reports errors that
// would fail a config's admission or a machine's boot.
package check

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/bootstream/bootstream/internal/payload"
)

// Severity says whether a finding fails the check.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Location is an object in a file, or a whole file.
type Location struct {
	File string `json:"file,omitempty"`
	// Line is where the object's document starts.
	Line   int    `json:"line,omitempty"`
	Object string `json:"object,omitempty"`
}

func (l Location) String() string {
	if l.Object == "" {
		return l.File
	}
	return fmt.Sprintf("%s:%d: %s", l.File, l.Line, l.Object)
}

// Finding is one error or warning. Its message never quotes content.
type Finding struct {
	Severity Severity `json:"severity"`
	Location
	Field   string `json:"field,omitempty"`
	Message string `json:"message"`
}

func (f Finding) String() string {
	parts := []string{string(f.Severity), f.Location.String(), f.Field, f.Message}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
}

// Size is the size of one payload.
type Size struct {
	Location
	Owner string       `json:"owner,omitempty"`
	Role  payload.Role `json:"role"`
	Bytes int          `json:"bytes"`
	// LowerBound is set where the payload has files whose content was not in the input.
	LowerBound bool `json:"lowerBound,omitempty"`
	// Exceeds names the clouds whose user data limit is less than Bytes.
	Exceeds []string `json:"exceeds,omitempty"`
}

func (s Size) String() string {
	size, fit := fmt.Sprint(s.Bytes, " bytes"), "within all limits"
	if s.LowerBound {
		size += " plus absent Secrets and ConfigMaps"
	}
	if len(s.Exceeds) > 0 {
		fit = "over the limit of " + strings.Join(s.Exceeds, ", ")
	}
	return fmt.Sprintf("size: %s: %s, %s, %s", s.Location, s.Role, size, fit)
}

// Report is the result of a check.
type Report struct {
	Errors   int       `json:"errors"`
	Warnings int       `json:"warnings"`
	Findings []Finding `json:"findings"`
	Payloads []Size    `json:"payloads"`
}

// WriteText writes one line for each finding and payload, and a summary.
func (r *Report) WriteText(w io.Writer) error {
	text := bufio.NewWriter(w)
	for _, finding := range r.Findings {
		fmt.Fprintln(text, finding)
	}
	for _, size := range r.Payloads {
		fmt.Fprintln(text, size)
	}
	fmt.Fprintf(text, "%s, %s, %s\n", formatCount(len(r.Payloads), "payload"), formatCount(r.Errors, "error"), formatCount(r.Warnings, "warning"))
	return text.Flush()
}

func formatCount(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

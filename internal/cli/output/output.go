// Package output prints the results of the CLI commands with kubectl's conventions: as tables, JSON or
// YAML, and in color only on a terminal.
package output

import (
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"errors"
	"io"
	"iter"
	"os"
	"slices"

	"golang.org/x/term"
	"sigs.k8s.io/yaml"
)

// Format is the value of -o. The zero value is the default table.
type Format string

// The formats.
const (
	Wide Format = "wide"
	JSON Format = "json"
	YAML Format = "yaml"
)

// Formats lists the formats, for shell completion.
var Formats = []string{string(JSON), string(YAML), string(Wide)}

// Set implements pflag.Value.
func (f *Format) Set(value string) error {
	if !slices.Contains(Formats, value) {
		return errors.New("must be json, yaml or wide")
	}
	*f = Format(value)
	return nil
}

func (f *Format) String() string { return string(*f) }

// Type implements pflag.Value.
func (*Format) Type() string { return "format" }

// Printer holds the destination and the format of a command's result.
type Printer struct {
	io.Writer
	Format   Format
	Terminal bool
	Color    bool
}

// New returns a Printer that uses color if out is a terminal and NO_COLOR is not set.
func New(out io.Writer, format Format) *Printer {
	file, ok := out.(*os.File)
	terminal := ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
	return &Printer{Writer: out, Format: format, Terminal: terminal, Color: terminal && os.Getenv("NO_COLOR") == ""}
}

// Result is the result of a command. It must also be encodable as JSON.
type Result interface {
	// Describe writes the result as human-readable text.
	Describe(*Page)
}

// Print writes a result in the Printer's format.
func (p *Printer) Print(result Result) error {
	switch p.Format {
	case JSON:
		return WriteJSON(p, result)
	case YAML:
		data, err := yaml.Marshal(result)
		if err == nil {
			_, err = p.Write(data)
		}
		return err
	default:
		page := &Page{Wide: p.Format == Wide, color: p.Color}
		result.Describe(page)
		_, err := page.text.WriteTo(p)
		return err
	}
}

var jsonOptions = jsonv2.JoinOptions(json.DefaultOptionsV1(), jsontext.WithIndent("  "), jsontext.EscapeForHTML(false))

// WriteJSON writes what -o json shows, for every command. It does not buffer the whole text.
func WriteJSON[T any](w io.Writer, result T) error {
	return jsonv2.MarshalEncode(jsontext.NewEncoder(w, jsonOptions), result)
}

// WriteJSONArray writes what WriteJSON does for a slice, holding one item at a time.
func WriteJSONArray[T any](w io.Writer, items iter.Seq[T]) error {
	encoder := jsontext.NewEncoder(w, jsonOptions)
	if err := encoder.WriteToken(jsontext.BeginArray); err != nil {
		return err
	}
	for item := range items {
		if err := jsonv2.MarshalEncode(encoder, item); err != nil {
			return err
		}
	}
	return encoder.WriteToken(jsontext.EndArray)
}

// ErrReported ends a command with exit status 1 after it has printed its own findings.
var ErrReported = errors.New("already reported")

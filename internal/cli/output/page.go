package output

import (
	"bytes"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/util/duration"
)

// Color is an ANSI foreground color code. All codes have two digits, so each has the same width in a table column.
type Color string

// The colors.
const (
	Plain  Color = "39"
	Red    Color = "31"
	Green  Color = "32"
	Yellow Color = "33"
	Cyan   Color = "36"
)

// Page is human-readable output. It sanitizes its text, so that control characters cannot reach the terminal.
type Page struct {
	// Wide requests every row and column.
	Wide bool

	color bool
	text  bytes.Buffer
}

// Line adds one line.
func (p *Page) Line(color Color, text string) {
	if text = sanitizeText(text); color != Plain {
		text = p.colorize(color, text)
	}
	p.text.WriteString(text + "\n")
}

// Row is a row of a table. Its Color applies to the table's marked column.
type Row struct {
	Color Color
	Cells []string
}

// Table adds rows in aligned columns.
func (p *Page) Table(header []string, marked int, rows []Row) {
	var aligned bytes.Buffer
	table := tabwriter.NewWriter(&aligned, 0, 0, 3, ' ', 0)
	for _, row := range append([]Row{{Color: Plain, Cells: header}}, rows...) {
		cells := make([]string, len(row.Cells))
		for i, cell := range row.Cells {
			cells[i] = sanitizeText(strings.ReplaceAll(cell, "\t", " "))
		}
		cells[marked] = p.colorize(row.Color, cells[marked])
		// Neither this nor Flush can fail on a buffer.
		_, _ = table.Write([]byte(strings.Join(cells, "\t") + "\n"))
	}
	_ = table.Flush()
	for line := range bytes.Lines(aligned.Bytes()) {
		p.text.Write(bytes.TrimRight(line, " \n"))
		p.text.WriteByte('\n')
	}
}

func (p *Page) colorize(color Color, text string) string {
	if !p.color {
		return text
	}
	return "\x1b[" + string(color) + "m" + text + "\x1b[0m"
}

func sanitizeText(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\t' {
			return ' '
		}
		return r
	}, text)
}

// FormatDuration formats a duration as kubectl formats an age.
func FormatDuration(d time.Duration) string { return duration.HumanDuration(max(d, 0)) }

// FormatTime formats a time in the local time zone, in the format that --at accepts.
func FormatTime(t time.Time) string { return t.Local().Format(time.RFC3339) }

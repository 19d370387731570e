package main

import (
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"
	"strings"

	"github.com/prometheus/procfs"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// line is one row of the table. Its methods each return it with one more figure.
type line struct {
	work, unit string
	// cells are upstream's figure, tuned upstream's, the floor's and bootstream's.
	cells    [4]string
	verdicts []string
}

func row(work, unit string) line { return line{work: work, unit: unit} }

func (l line) upstream(v float64) line { return l.with(0, v) }
func (l line) tuned(v float64) line    { return l.with(1, v) }
func (l line) floor(v float64) line    { return l.with(2, v) }
func (l line) ours(v float64) line     { return l.with(3, v) }

func (l line) with(column int, v float64) line {
	if !math.IsNaN(v) {
		l.cells[column] = figure(v) + l.unit
	}
	return l
}

func (l line) atLeast(target float64, unit string, v float64) line {
	return l.note(fmt.Sprintf("%s (target ≥ %s: %s)", unit, figure(target), verdict(v >= target)), v)
}

func (l line) atMost(target float64, unit string, v float64) line {
	return l.note(fmt.Sprintf("%s (target ≤ %s: %s)", unit, figure(target), verdict(v <= target)), v)
}

func (l line) note(unit string, v float64) line {
	if !math.IsNaN(v) {
		l.verdicts = append(slices.Clip(l.verdicts), figure(v)+unit)
	}
	return l
}

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "**missed**"
}

var english = message.NewPrinter(language.English)

func number(n int) string { return english.Sprint(n) }

// figure keeps three significant digits, and all before the point.
func figure(v float64) string {
	if math.Abs(v) >= 100 {
		return number(int(math.Round(v)))
	}
	return fmt.Sprintf("%.3g", v)
}

func (b *bench) print(w io.Writer, lines []line) {
	if len(lines) == 0 {
		return
	}
	fmt.Fprintln(w, "\n| Work | Upstream | Upstream, tuned | Floor | bootstream | Result |")
	fmt.Fprintln(w, "|---|--:|--:|--:|--:|---|")
	for _, l := range lines {
		fmt.Fprintf(w, "| %s | %s | %s |\n", l.work, strings.Join(l.cells[:], " | "), strings.Join(l.verdicts, "; "))
	}
	fmt.Fprintf(w, "\n%s, %s, one trial per figure.\n", machine(), runtime.Version())
	if b.scale != 1 {
		fmt.Fprintf(w, "Sizes are scaled by %g, so the targets do not apply.\n", b.scale)
	}
	if len(b.bootstreamArgs) > 0 || b.profileDir != "" {
		fmt.Fprintf(w, "bootstream did not run with its defaults: flags %q, profiling %t.\n", b.bootstreamArgs, b.profileDir != "")
	}
}

func machine() string {
	description := fmt.Sprintf("%s/%s, %d cores", runtime.GOOS, runtime.GOARCH, runtime.NumCPU())
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return description
	}
	if cpus, err := proc.CPUInfo(); err == nil && len(cpus) > 0 {
		description += " (" + cpus[0].ModelName + ")"
	}
	if memory, err := proc.Meminfo(); err == nil && memory.MemTotalBytes != nil {
		description += fmt.Sprintf(", %.0f GiB", float64(*memory.MemTotalBytes)/(1<<30))
	}
	return description
}

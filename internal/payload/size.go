package payload

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/bootstream/bootstream/internal/annotation"
	"github.com/bootstream/bootstream/internal/payload/plan"
)

const (
	// MaxUnpackedSize bounds a payload before compression, and the sources that it reads.
	MaxUnpackedSize = 8 << 20
	// MaxExpandedSize bounds what all of a config's gzip-encoded files expand to.
	MaxExpandedSize = 32 << 20
)

func checkSize(payload Payload, node *plan.Node, options annotation.Options) error {
	size := int64(len(payload.Data))
	if options.MaxSize > 0 && size > options.MaxSize {
		return newTooLargeProblem(size, options.MaxSize, "that the "+annotation.MaxSize+" annotation allows", node)
	}
	if capacity := int64(corev1.MaxSecretSize - len(payload.Format)); size > capacity {
		return newTooLargeProblem(size, capacity, "that fit a Secret's 1 MiB", node)
	}
	return nil
}

func checkUnpackedSize(size int64, node *plan.Node) error {
	if size > MaxUnpackedSize {
		return newTooLargeProblem(size, MaxUnpackedSize, "allowed before compression", node)
	}
	return nil
}

func newTooLargeProblem(size, limit int64, limitName string, node *plan.Node) error {
	const shown = 3
	files := slices.Clone(node.Files)
	slices.SortStableFunc(files, func(a, b plan.File) int { return cmp.Compare(len(b.Content), len(a.Content)) })
	var largest []string
	for _, file := range files[:min(len(files), shown)] {
		if file.Content != "" {
			largest = append(largest, fmt.Sprintf("%s (%d bytes)", file.Path, len(file.Content)))
		}
	}
	message := fmt.Sprintf("the payload is %d bytes, over the %d %s", size, limit, limitName)
	if len(largest) > 0 {
		message += "; its largest files are " + strings.Join(largest, ", ")
	}
	return &Problem{Reason: TooLarge, Message: message}
}

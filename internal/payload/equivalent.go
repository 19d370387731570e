package payload

import (
	"bytes"

	"github.com/bootstream/bootstream/internal/payload/cloudconfig"
	"github.com/bootstream/bootstream/internal/payload/ignition"
	"github.com/bootstream/bootstream/internal/payload/yamldoc"
)

// Equivalent reports whether two payloads were rendered from the same inputs,
// apart from the discovery token. published may come from the encoder of an
// earlier release. Unreadable data is not equivalent to anything.
func Equivalent(published, rendered []byte) bool {
	first, firstErr := unpack(published)
	second, secondErr := unpack(rendered)
	if firstErr != nil || secondErr != nil || first.compressed != second.compressed {
		return false
	}
	firstDocument, firstOK := first.maskToken()
	secondDocument, secondOK := second.maskToken()
	switch bothRead := firstOK && secondOK; {
	case bothRead && bytes.Equal(firstDocument, secondDocument):
		return true
	case ignition.Is(first.document):
		return bothRead && bytes.Equal(ignition.NormalizeURLs(firstDocument), ignition.NormalizeURLs(secondDocument))
	case bothRead && yamldoc.HasEnvelope(string(firstDocument)) && yamldoc.HasEnvelope(string(secondDocument)):
		// Only the current encoder writes an envelope, so other bytes mean other inputs.
		return false
	}
	return cloudconfig.Equivalent(first.document, second.document)
}

// maskToken returns the document with a constant in place of any discovery token.
func (p published) maskToken() (document []byte, ok bool) {
	summary, err := p.readKubeadmSummary()
	if err != nil {
		return nil, false
	}
	if before, after, found := p.cutToken(summary.Token); found {
		return bytes.Join([][]byte{before, after}, p.formatTokenField(Scrubbed)), true
	}
	return p.document, true
}

package payload

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"

	"github.com/bootstream/bootstream/internal/payload/cloudconfig"
	"github.com/bootstream/bootstream/internal/payload/ignition"
	"github.com/bootstream/bootstream/internal/payload/kubeadm"
	"github.com/bootstream/bootstream/internal/payload/plan"
	"github.com/bootstream/bootstream/internal/payload/yamldoc"
)

// Join holds the role and the discovery settings in published data.
type Join struct {
	Role Role
	// Token is empty for an init, for file discovery and in scrubbed data.
	Token, Endpoint string
	CACertHashes    []string
}

// ReadJoin reads published data: bootstream's in any format, compressed or
// not, or the kubeadm bootstrap provider's.
func ReadJoin(data []byte) (Join, error) {
	p, err := unpack(data)
	if err != nil {
		return Join{}, err
	}
	summary, err := p.readKubeadmSummary()
	if err != nil {
		return Join{}, err
	}
	join := Join{Role: WorkerJoin, Token: summary.Token, Endpoint: summary.Endpoint, CACertHashes: summary.CACertHashes}
	if summary.Init {
		join.Role = Init
	} else if summary.ControlPlane {
		join.Role = ControlPlaneJoin
	}
	return join, nil
}

// ReplaceToken returns published data with another discovery token. For
// bootstream's data, the result is what Render gives with that token.
func ReplaceToken(data []byte, oldToken, newToken string) ([]byte, error) {
	p, err := unpack(data)
	if err != nil {
		return nil, err
	}
	before, after, found := p.cutToken(oldToken)
	if !found {
		return nil, errors.New("the data does not hold the token to replace")
	}
	return p.pack(bytes.Join([][]byte{before, after}, p.formatTokenField(newToken))), nil
}

// Checksum returns a hex SHA-256 that is equal for payloads that differ only
// in their discovery token. token is data's own, or empty if it has none.
func Checksum(data []byte, token string) (string, error) {
	p, err := unpack(data)
	if err != nil {
		return "", err
	}
	before, after, _ := p.cutToken(token)
	hash := sha256.New()
	if p.compressed {
		hash.Write(gzipMagic)
	}
	hash.Write(before)
	hash.Write(after)
	return hex.EncodeToString(hash.Sum(nil)), nil
}

var gzipMagic = []byte{0x1f, 0x8b}

// published is a data Secret's value with any compression undone.
type published struct {
	document   []byte
	compressed bool
}

func unpack(data []byte) (published, error) {
	if inner, wrapped := ignition.Compressed(data); wrapped {
		data = inner
	}
	if !bytes.HasPrefix(data, gzipMagic) {
		return published{document: data}, nil
	}
	var document bytes.Buffer
	if _, err := plan.Gunzip(&document, data, MaxUnpackedSize); err != nil {
		return published{}, fmt.Errorf("the data %w", err)
	}
	return published{document: document.Bytes(), compressed: true}, nil
}

// pack compresses document if p was compressed.
func (p published) pack(document []byte) []byte {
	switch {
	case !p.compressed:
		return document
	case ignition.Is(document):
		return ignition.Compress(document)
	}
	return plan.Gzip(document)
}

func (p published) readKubeadmSummary() (kubeadm.Summary, error) {
	readConfig := cloudconfig.KubeadmConfig
	if ignition.Is(p.document) {
		readConfig = ignition.KubeadmConfig
	}
	config, err := readConfig(p.document)
	if err != nil {
		return kubeadm.Summary{}, err
	}
	return kubeadm.Read(config)
}

// formatTokenField returns the line of kubeadm's configuration that holds token, as
// the document spells it. A token made of digits needs quotes.
func (p published) formatTokenField(token string) []byte {
	field := " token: " + yamldoc.Scalar(token) + "\n"
	if ignition.Is(p.document) {
		field = ignition.Escape(field)
	}
	return []byte(field)
}

// cutToken splits the document around the discovery token's field.
func (p published) cutToken(token string) (before, after []byte, found bool) {
	field := p.formatTokenField(token)
	at := bytes.LastIndex(p.document, field)
	if at < 0 {
		return p.document, nil, false
	}
	return p.document[:at], p.document[at+len(field):], true
}

// Document returns published data with any compression undone.
func Document(data []byte) ([]byte, error) {
	p, err := unpack(data)
	return p.document, err
}

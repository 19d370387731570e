// Package dnstest provides a DNS server for tests of name resolution failures.
package dnstest

import (
	"context"
	"net"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/net/dns/dnsmessage"
)

// Server answers A queries over UDP.
type Server struct {
	conn net.PacketConn

	mu        sync.Mutex
	addresses map[string]netip.Addr
	// shouldDrop selects the queries that get no response.
	shouldDrop atomic.Pointer[func() bool]
}

// Start listens on listenAddress until the test ends.
func Start(t testing.TB, listenAddress string) *Server {
	t.Helper()
	conn, err := (&net.ListenConfig{}).ListenPacket(t.Context(), "udp", listenAddress)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	s := &Server{conn: conn, addresses: map[string]netip.Addr{}}
	s.AnswerAll()
	go s.serveQueries()
	return s
}

// SetAddress sets the A record of host to an IPv4 address.
func (s *Server) SetAddress(host string, address netip.Addr) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.addresses[host] = address
}

// DropQueries calls shouldDrop for each query, serially, and sends no response if it returns true.
func (s *Server) DropQueries(shouldDrop func() bool) { s.shouldDrop.Store(&shouldDrop) }

// DropAll stops the server from responding.
func (s *Server) DropAll() { s.DropQueries(func() bool { return true }) }

// AnswerAll undoes DropQueries and DropAll.
func (s *Server) AnswerAll() { s.DropQueries(func() bool { return false }) }

// NewResolver returns a resolver that sends every query to this server.
func (s *Server) NewResolver() *net.Resolver {
	return &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return (&net.Dialer{}).DialContext(ctx, "udp", s.conn.LocalAddr().String())
	}}
}

func (s *Server) serveQueries() {
	for buffer := make([]byte, 4096); ; {
		size, client, err := s.conn.ReadFrom(buffer)
		if err != nil {
			return
		}
		var query dnsmessage.Message
		if query.Unpack(buffer[:size]) != nil || len(query.Questions) != 1 || (*s.shouldDrop.Load())() {
			continue
		}
		if packet, err := s.buildResponse(&query).Pack(); err == nil {
			_, _ = s.conn.WriteTo(packet, client) // The client retries after its timeout.
		}
	}
}

func (s *Server) buildResponse(query *dnsmessage.Message) *dnsmessage.Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	question := query.Questions[0]
	response := &dnsmessage.Message{
		ID: query.ID, Response: true, Authoritative: true, RecursionAvailable: true,
		Questions: query.Questions,
	}
	switch address, exists := s.addresses[strings.TrimSuffix(question.Name.String(), ".")]; {
	case !exists:
		response.RCode = dnsmessage.RCodeNameError
	case question.Type == dnsmessage.TypeA:
		response.Answers = []dnsmessage.Resource{{
			Header: dnsmessage.ResourceHeader{Name: question.Name, Class: dnsmessage.ClassINET},
			Body:   &dnsmessage.AResource{A: address.As4()},
		}}
	}
	return response
}

package proxy

import (
	"context"
	"net"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/agent-core-system/agent-core-system/src/internal/hostname"
)

// ServeDNS gives every admitted name the loopback's address, where ServeDirect
// listens. No question is ever passed on, since a name can carry data out.
func (p *Proxy) ServeDNS(socket net.PacketConn) {
	context.AfterFunc(p.open, func() { _ = socket.Close() })
	go func() {
		packet := make([]byte, 1500)
		for n, asker, err := socket.ReadFrom(packet); err == nil; n, asker, err = socket.ReadFrom(packet) {
			if reply := p.resolve(packet[:n]); reply != nil {
				_, _ = socket.WriteTo(reply, asker)
			}
		}
	}()
}

func (p *Proxy) resolve(packet []byte) []byte {
	var query dnsmessage.Message
	if query.Unpack(packet) != nil || query.Response || len(query.Questions) != 1 {
		return nil
	}
	reply := dnsmessage.Message{Questions: query.Questions}
	reply.Header = dnsmessage.Header{ID: query.ID, Response: true, Authoritative: true, RecursionDesired: query.RecursionDesired, RecursionAvailable: true}
	switch q := query.Questions[0]; {
	case q.Type != dnsmessage.TypeA && q.Type != dnsmessage.TypeAAAA:
	case p.admitHost(hostname.Fold(q.Name.String()), "") != nil:
		reply.RCode = dnsmessage.RCodeNameError
	case q.Type == dnsmessage.TypeA:
		header := dnsmessage.ResourceHeader{Name: q.Name, Class: dnsmessage.ClassINET, TTL: 60}
		reply.Answers = []dnsmessage.Resource{{Header: header, Body: &dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}}}}
	}
	packed, _ := reply.Pack()
	return packed
}

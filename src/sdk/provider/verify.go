package provider

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/agent-core-system/agent-core-system/src/sdk/providerv1"
)

// verify returns an envelope's claims and handler, at most once. The caller holds s.mu.
func (s *session) verify(call string, envelope *providerv1.Envelope, now time.Time) (*providerv1.Claims, Handler, error) {
	refuse := func(cause string) (*providerv1.Claims, Handler, error) {
		return nil, nil, Errorf("envelope_refused", "the envelope %s, so nothing ran; make the call again", cause)
	}
	if !hmac.Equal(envelope.GetMac(), providerv1.MAC(s.hello.GetKey(), envelope.GetClaims())) {
		return refuse("was not sealed by the host")
	}
	claims := &providerv1.Claims{}
	if proto.Unmarshal(envelope.GetClaims(), claims) != nil || claims.GetCall() != call {
		return refuse("is for another call")
	}
	arguments := sha256.Sum256(envelope.GetArguments())
	offer, known := s.offers[claims.GetOperation()]
	switch {
	case claims.GetProvider() != s.hello.GetProvider() || claims.GetGeneration() != s.hello.GetGeneration():
		return refuse("is for another provider or generation")
	case !bytes.Equal(arguments[:], claims.GetArgumentDigest()):
		return refuse("holds other arguments than were judged")
	case !known || !bytes.Equal(offer.digest, claims.GetDescriptorDigest()):
		return refuse("is for an operation that has changed")
	case now.UnixMilli() >= claims.GetDeadlineUnixMs():
		return refuse("is past its deadline")
	case !s.nonces.spend(claims.GetNonce()):
		return refuse("was already used")
	}
	return claims, offer.handler, nil
}

// window remembers which recent nonces are spent, and takes all older ones to
// be. It is far wider than the host's limit on calls in flight.
type window struct {
	highest uint64
	spent   [1 << 16]bool
}

func (w *window) spend(nonce uint64) bool {
	const size = uint64(len(w.spent))
	if nonce > w.highest {
		for step := range min(nonce-w.highest, size) {
			w.spent[(nonce-step)%size] = false
		}
		w.highest = nonce
	}
	if nonce == 0 || w.highest-nonce >= size || w.spent[nonce%size] {
		return false
	}
	w.spent[nonce%size] = true
	return true
}

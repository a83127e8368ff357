package proxy

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"sync"
	"time"
)

// authority signs a certificate for each host that one program asks for.
type authority struct {
	mu     sync.Mutex
	key    *ecdsa.PrivateKey
	root   *x509.Certificate
	leaves map[string]*tls.Certificate
}

func template(name string) *x509.Certificate {
	now := time.Now()
	return &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotBefore: now.Add(-time.Hour), NotAfter: now.Add(90 * 24 * time.Hour), BasicConstraintsValid: true}
}

// ready makes the root on first use. The caller holds a.mu.
func (a *authority) ready() (err error) {
	if a.root != nil {
		return nil
	}
	if a.key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
		return err
	}
	root := template("agent-core sandbox")
	root.IsCA, root.KeyUsage = true, x509.KeyUsageCertSign
	signed, err := x509.CreateCertificate(rand.Reader, root, root, a.key.Public(), a.key)
	if err == nil {
		a.root, err = x509.ParseCertificate(signed)
	}
	return err
}

func (a *authority) certificate() ([]byte, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.ready(); err != nil {
		return nil, err
	}
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.root.Raw}), nil
}

func (a *authority) leaf(name string) (*tls.Certificate, error) {
	const maxKept = 1000
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := a.ready(); err != nil || a.leaves[name] != nil {
		return a.leaves[name], err
	}
	leaf := template("through agent-core")
	leaf.KeyUsage, leaf.ExtKeyUsage = x509.KeyUsageDigitalSignature, []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	if address := net.ParseIP(name); address != nil {
		leaf.IPAddresses = []net.IP{address}
	} else {
		leaf.DNSNames = []string{name}
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	signed, err := x509.CreateCertificate(rand.Reader, leaf, a.root, key.Public(), a.key)
	if err != nil {
		return nil, err
	}
	if a.leaves == nil || len(a.leaves) == maxKept {
		a.leaves = map[string]*tls.Certificate{}
	}
	a.leaves[name] = &tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: key}
	return a.leaves[name], nil
}

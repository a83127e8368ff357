package provider

import (
	"math/rand/v2"
	"testing"
)

func TestNonceIsSpentOnceInAnyOrder(t *testing.T) {
	var w window
	random, spent, highest := rand.New(rand.NewPCG(9, 10)), map[uint64]bool{0: true}, uint64(0)
	for range 300_000 {
		nonce := highest + random.Uint64N(8)
		if random.IntN(2) == 0 {
			nonce -= min(nonce, random.Uint64N(100_000))
		}
		want := !spent[nonce] && nonce+uint64(len(w.spent)) > highest
		if got := w.spend(nonce); got != want {
			t.Fatalf("nonce %d after %d: got %v", nonce, highest, got)
		}
		spent[nonce], highest = true, max(highest, nonce)
	}
}

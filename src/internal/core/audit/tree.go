package audit

import (
	"context"
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

// frontier is the right edge of the tree: all it takes to append a leaf and
// compute the root, in memory that grows with the logarithm of the size.
type frontier struct {
	size int64
	// peaks are the roots of the complete subtrees, largest first.
	peaks []tlog.Hash
}

// add appends a leaf, and returns the hashes to store with it.
func (f *frontier) add(body []byte) []byte {
	hash := tlog.RecordHash(body)
	stored := slices.Clone(hash[:])
	for n := f.size; n&1 == 1; n >>= 1 {
		last := len(f.peaks) - 1
		hash, f.peaks = tlog.NodeHash(f.peaks[last], hash), f.peaks[:last]
		stored = append(stored, hash[:]...)
	}
	f.peaks = append(f.peaks, hash)
	f.size++
	return stored
}

func (f *frontier) tree() tlog.Tree {
	if f.size == 0 {
		empty, _ := tlog.TreeHash(0, nil)
		return tlog.Tree{Hash: empty}
	}
	root := f.peaks[len(f.peaks)-1]
	for i := len(f.peaks) - 2; i >= 0; i-- {
		root = tlog.NodeHash(f.peaks[i], root)
	}
	return tlog.Tree{N: f.size, Hash: root}
}

func loadFrontier(size int64, hashes tlog.HashReader) (frontier, error) {
	var indexes []int64
	for start := int64(0); start < size; {
		level := bits.Len64(uint64(size-start)) - 1
		indexes = append(indexes, tlog.StoredHashIndex(level, start>>level))
		start += 1 << level
	}
	peaks, err := hashes.ReadHashes(indexes)
	return frontier{size: size, peaks: peaks}, err
}

// storedHashes finds a subtree's hash in the row of the leaf that completed it.
func storedHashes(ctx context.Context, store Store) tlog.HashReaderFunc {
	return func(indexes []int64) ([]tlog.Hash, error) {
		hashes := make([]tlog.Hash, 0, len(indexes))
		for i, index := range indexes {
			level, n := tlog.SplitStoredHashIndex(index)
			seq := (n+1)<<level - 1
			for row, err := range store.Rows(ctx, Query{From: seq, To: seq + 1}) {
				if err != nil {
					return nil, err
				}
				if len(row.Hashes) >= (level+1)*tlog.HashSize {
					hashes = append(hashes, tlog.Hash(row.Hashes[level*tlog.HashSize:]))
				}
			}
			if len(hashes) != i+1 {
				return nil, fmt.Errorf("%w: record %d is missing", ErrTampered, seq)
			}
		}
		return hashes, nil
	}
}

// signCheckpoint writes a tree in the C2SP tlog-checkpoint format.
func signCheckpoint(tree tlog.Tree, signer note.Signer) (string, error) {
	signed, err := note.Sign(&note.Note{Text: fmt.Sprintf("%s\n%d\n%s\n", signer.Name(), tree.N, tree.Hash)}, signer)
	return string(signed), err
}

func openCheckpoint(signed string, verifier note.Verifier) (tlog.Tree, error) {
	opened, err := note.Open([]byte(signed), note.VerifierList(verifier))
	if err != nil {
		return tlog.Tree{}, fmt.Errorf("it is not signed by the key %s (%w)", verifier.Name(), err)
	}
	lines := strings.Split(opened.Text, "\n")
	if len(lines) < 4 || lines[0] != verifier.Name() {
		return tlog.Tree{}, fmt.Errorf("it is not a checkpoint of %s", verifier.Name())
	}
	size, err := strconv.ParseInt(lines[1], 10, 64)
	if err != nil {
		return tlog.Tree{}, err
	}
	root, err := tlog.ParseHash(lines[2])
	return tlog.Tree{N: size, Hash: root}, err
}

package mpi

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/tenon-ml/tenon"
)

// note is what a rank tells the others before each collective. MPI itself
// would hang, or mix values up, if the ranks did not ask for the same thing.
type note struct {
	state  state
	length int // of the text: a description of the call, or the rank's error
	digest [sha256.Size]byte
}

type state byte

const (
	ready state = iota
	failed
	closing
)

// meet returns every rank's note.
func (w *World) meet(ctx context.Context, own note) ([]note, error) {
	message := append(own.digest[:], byte(own.state))
	message = binary.LittleEndian.AppendUint32(message, uint32(own.length))
	all, err := w.link.meet(ctx, message)
	if err != nil {
		w.ended, w.abandoned = fmt.Errorf("an earlier operation was left unfinished: %w", err), true
		return nil, err
	}
	notes := make([]note, len(all))
	for rank, data := range all {
		rest := data[sha256.Size:]
		notes[rank] = note{state(rest[0]), int(binary.LittleEndian.Uint32(rest[1:])), [sha256.Size]byte(data)}
	}
	return notes, nil
}

// agree succeeds on every rank, if all have the same description and no failure, or else on none.
func (w *World) agree(ctx context.Context, description string, failure error) error {
	own, text := note{state: ready}, description
	if failure != nil {
		own.state, text = failed, failure.Error()
	}
	own.length, own.digest = len(text), sha256.Sum256([]byte(text))
	notes, err := w.meet(ctx, own)
	if err != nil {
		return err
	}
	if rank := slices.IndexFunc(notes, func(n note) bool { return n.state == closing }); rank >= 0 {
		w.ended = fmt.Errorf("rank %d has left the job", rank)
		return w.ended
	}
	odd := slices.IndexFunc(notes, func(n note) bool { return n.state == failed })
	if odd < 0 {
		odd = slices.IndexFunc(notes, func(n note) bool { return n != notes[0] })
	}
	if odd < 0 {
		return nil
	}
	padded := make([]byte, slices.MaxFunc(notes, func(a, b note) int { return a.length - b.length }).length)
	copy(padded, text)
	texts, err := w.link.gather(padded)
	switch textOf := func(rank int) string { return string(texts[rank][:notes[rank].length]) }; {
	case failure != nil:
		return failure
	case err != nil:
		return err
	case notes[odd].state == failed:
		return fmt.Errorf("rank %d failed: %s", odd, textOf(odd))
	default:
		first, other := firstDifference(textOf(0), textOf(odd))
		return fmt.Errorf("%w: rank 0 has %s where rank %d has %s", tenon.ErrTree, first, odd, other)
	}
}

// describe gives a line to the operation and one to each tensor.
func describe(operation string, leaves []tenon.Leaf) string {
	var text strings.Builder
	text.WriteString(operation)
	for _, leaf := range leaves {
		fmt.Fprintf(&text, "\n%q %v", leaf.Path, leaf.Tensor.Shape())
	}
	return text.String() + "\nno more tensors"
}

func firstDifference(a, b string) (lineOfA, lineOfB string) {
	for lineOfA == lineOfB && a != "" {
		lineOfA, a, _ = strings.Cut(a, "\n")
		lineOfB, b, _ = strings.Cut(b, "\n")
	}
	return lineOfA, lineOfB
}

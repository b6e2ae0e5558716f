package tokenizer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

// mergeTable says what each pair of neighbouring tokens becomes.
type mergeTable map[uint64]merge

type merge struct {
	rank uint32 // the lowest goes first
	id   int32
}

const noRank = math.MaxUint32

func pairKey(left, right int32) uint64 { return uint64(left)<<32 | uint64(right) }

func (t mergeTable) find(left, right int32) merge {
	if m, ok := t[pairKey(left, right)]; ok {
		return m
	}
	return merge{rank: noRank}
}

// parseMerges reads a list of pairs, or the older list of lines.
func parseMerges(list json.RawMessage, vocab *vocabulary) (mergeTable, error) {
	errForm := errors.New("merges is not a list of pairs of tokens")
	if !bytes.HasPrefix(bytes.TrimSpace(bytes.TrimPrefix(list, []byte("["))), []byte("[")) {
		var lines []string
		if json.Unmarshal(list, &lines) != nil || lines == nil {
			return nil, errForm
		}
		return mergesOfLines(lines, vocab)
	}
	var pairs [][]string
	if json.Unmarshal(list, &pairs) != nil || slices.ContainsFunc(pairs, func(p []string) bool { return len(p) != 2 }) {
		return nil, errForm
	}
	table := make(mergeTable, len(pairs))
	for rank, pair := range pairs {
		if err := table.add(pair[0], pair[1], rank, vocab); err != nil {
			return nil, err
		}
	}
	return table, nil
}

// mergesOfLines reads merges that are each two tokens with a space between.
func mergesOfLines(lines []string, vocab *vocabulary) (mergeTable, error) {
	table := make(mergeTable, len(lines))
	for rank, line := range lines {
		if strings.HasPrefix(line, "#version") {
			continue
		}
		left, right, ok := strings.Cut(line, " ")
		if !ok || strings.Contains(right, " ") {
			return nil, fmt.Errorf("merge %.80q is not two tokens with a space between", line)
		}
		if err := table.add(left, right, rank, vocab); err != nil {
			return nil, err
		}
	}
	return table, nil
}

func (t mergeTable) add(left, right string, rank int, vocab *vocabulary) error {
	a, b, joined := vocab.idOrNone(left), vocab.idOrNone(right), vocab.idOrNone(left+right)
	if min(a, b, joined) == noToken {
		return fmt.Errorf("the merge of %.80q and %.80q needs a token that is not in the vocab", left, right)
	}
	t[pairKey(a, b)] = merge{uint32(rank), joined}
	return nil
}

// merger is the working memory for merging one word, in time n log n.
type merger struct {
	links []link
	queue minHeap // of rank<<32 | position; an entry is stale if its link has another rank
}

// link is a token's place among those that remain, and its merge with the next.
type link struct {
	previous, next int32
	merge
}

// merge applies table to ids in place, leftmost first among equals, and returns how many remain.
func (m *merger) merge(ids []int32, table mergeTable) int {
	end := int32(len(ids))
	m.links = slices.Grow(m.links[:0], len(ids))[:len(ids)]
	offer := func(at int32) {
		l := &m.links[at]
		l.rank = noRank
		if l.next < end {
			l.merge = table.find(ids[at], ids[l.next])
		}
		if l.rank != noRank {
			m.queue.push(uint64(l.rank)<<32 | uint64(at))
		}
	}
	for at := range end {
		m.links[at] = link{previous: at - 1, next: at + 1}
		offer(at)
	}
	for len(m.queue) > 0 {
		entry := m.queue.pop()
		at := int32(entry)
		l := &m.links[at]
		if l.rank != uint32(entry>>32) {
			continue
		}
		absorbed := &m.links[l.next]
		ids[at], l.next, absorbed.rank = l.id, absorbed.next, noRank
		if l.next < end {
			m.links[l.next].previous = at
		}
		offer(at)
		if l.previous >= 0 {
			offer(l.previous)
		}
	}
	count := 0
	for at := int32(0); at < end; at = m.links[at].next {
		ids[count] = ids[at]
		count++
	}
	return count
}

// minHeap spares the allocation that container/heap makes for each entry.
type minHeap []uint64

func (h *minHeap) push(entry uint64) {
	s := append(*h, entry)
	i := len(s) - 1
	for ; i > 0 && s[(i-1)/2] > entry; i = (i - 1) / 2 {
		s[i] = s[(i-1)/2]
	}
	s[i], *h = entry, s
}

func (h *minHeap) pop() uint64 {
	s, last := *h, len(*h)-1
	least, i := s[0], 0
	for child := 1; child < last; child = 2*i + 1 {
		if s[child+1] < s[child] {
			child++
		}
		if s[last] <= s[child] {
			break
		}
		s[i], i = s[child], child
	}
	s[i], *h = s[last], s[:last]
	return least
}

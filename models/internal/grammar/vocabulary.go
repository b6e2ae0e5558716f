package grammar

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/tenon-ml/tenon/tokenizer"
)

// A Vocabulary is a tokenizer's tokens, indexed for masks. Make one for each model: it keeps the grammars that
// were used last. It is safe for use by many goroutines at once.
type Vocabulary struct {
	first, later []string // each token's bytes at the start of a text and after it; later is empty if it is barred
	longest      int

	// Plain tokens can stand anywhere in a JSON string. They are nearly all tokens, so a string needs no walk of them.
	plain, other trie
	plainUpTo    []bitset // by the greatest number of characters
	quoted       []int32  // the tokens that hold a quotation mark
	fresh        *trie    // of first, if that differs from later

	mu     sync.Mutex
	recent []*Grammar
}

// NewVocabulary indexes the tokens of t.
func NewVocabulary(t *tokenizer.Tokenizer) (*Vocabulary, error) {
	const checkEvery = 64 // a decoder that looks ahead shows on most tokens
	first := make([]string, t.VocabSize())
	later := make([]string, t.VocabSize())
	for id := range int32(len(later)) {
		first[id], later[id], _ = t.TokenBytes(id)
		if id%checkEvery != 0 || later[id] == "" || !utf8.ValidString(later[id]) {
			continue
		}
		twice, err := t.Decode([]int32{id, id}, tokenizer.DecodeOptions{})
		if err != nil || twice != first[id]+later[id] {
			err := fmt.Errorf("cannot constrain output: the text of token %d depends on the next", id)
			return nil, unsupportedError{err}
		}
	}
	return newVocabulary(first, later), nil
}

func newVocabulary(first, later []string) *Vocabulary {
	v := &Vocabulary{first: first, later: later, plainUpTo: []bitset{newBitset(len(later))}}
	var plain, other []int32
	for i, token := range later {
		id := int32(i)
		v.longest = max(v.longest, len(token))
		if strings.Contains(token, `"`) {
			v.quoted = append(v.quoted, id)
		}
		if token == "" {
			continue
		}
		if !isPlain(token) {
			other = append(other, id)
			continue
		}
		plain = append(plain, id)
		length := utf8.RuneCountInString(token)
		for len(v.plainUpTo) <= length {
			v.plainUpTo = append(v.plainUpTo, newBitset(len(later)))
		}
		v.plainUpTo[length].set(id)
	}
	for length, set := range v.plainUpTo[1:] {
		for i, word := range v.plainUpTo[length] {
			set[i] |= word
		}
	}
	v.plain = newTrie(later, plain)
	v.other = newTrie(later, other)
	if !slices.Equal(first, later) {
		fresh := newTrie(first, slices.Concat(plain, other))
		v.fresh = &fresh
	}
	return v
}

// plainRanges are the characters that need no escape in JSON and that a dot matches in a schema's pattern.
var plainRanges = [][2]rune{
	{' ', '"' - 1}, {'"' + 1, '\\' - 1}, {'\\' + 1, 0x2027}, {0x202a, firstSurrogate - 1},
	{lastSurrogate + 1, utf8.MaxRune},
}

func isPlain(token string) bool {
	const maxPlainBytes = 256 // bounds plainUpTo
	for _, r := range token {
		if !slices.ContainsFunc(plainRanges, func(p [2]rune) bool { return p[0] <= r && r <= p[1] }) {
			return false
		}
	}
	return len(token) <= maxPlainBytes && utf8.ValidString(token)
}

type bitset []uint64

func newBitset(n int) bitset { return make(bitset, (n+63)/64) }

func (s bitset) set(id int32) { s[id>>6] |= 1 << (id & 63) }

func (s bitset) unset(id int32) { s[id>>6] &^= 1 << (id & 63) }

func (s bitset) has(id int32) bool { return s[id>>6]&(1<<(id&63)) != 0 }

// A trie holds tokens in preorder, so that a walk reads memory in order.
type trie struct {
	nodes []trieNode
	empty []int32 // tokens without bytes
	depth int
}

type trieNode struct {
	end   int32 // the first node that is not below this one
	token int32 // or -1
	depth int32
	label byte
}

func newTrie(tokens []string, ids []int32) trie {
	slices.SortFunc(ids, func(a, b int32) int { return strings.Compare(tokens[a], tokens[b]) })
	t := trie{nodes: make([]trieNode, 0, 2*len(ids))} // about what real vocabularies need
	var path []int
	closeFrom := func(depth int) {
		for _, i := range path[depth:] {
			t.nodes[i].end = int32(len(t.nodes))
		}
		path = path[:depth]
	}
	for _, id := range ids {
		token := tokens[id]
		if token == "" {
			t.empty = append(t.empty, id)
			continue
		}
		// The last byte is never shared, so two tokens with the same bytes each have a node.
		shared := 0
		for shared < min(len(path), len(token)-1) && t.nodes[path[shared]].label == token[shared] {
			shared++
		}
		closeFrom(shared)
		for depth := shared; depth < len(token); depth++ {
			path = append(path, len(t.nodes))
			t.nodes = append(t.nodes, trieNode{token: -1, depth: int32(depth), label: token[depth]})
		}
		t.nodes[len(t.nodes)-1].token = id
		t.depth = max(t.depth, len(token))
	}
	closeFrom(0)
	return t
}

// walk adds to mask the tokens that a can read from a state.
func (t *trie) walk(a *automaton, from *state, mask bitset) {
	if from == dead {
		return
	}
	for _, id := range t.empty {
		mask.set(id)
	}
	path := make([]*state, t.depth+1)
	path[0] = from
	for i := 0; i < len(t.nodes); {
		n := &t.nodes[i]
		to := path[n.depth].next[n.label]
		if to == nil {
			to = a.follow(path[n.depth], n.label)
		}
		if to == dead {
			i = int(n.end)
			continue
		}
		path[n.depth+1] = to
		if n.token >= 0 {
			mask.set(n.token)
		}
		i++
	}
}

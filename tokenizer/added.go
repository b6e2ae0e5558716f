package tokenizer

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// addedToken is a token that is found whole in the text, before the model sees it.
type addedToken struct {
	Content    string `json:"content"`
	SingleWord bool   `json:"single_word"`
	LeftStrip  bool   `json:"lstrip"`
	RightStrip bool   `json:"rstrip"`
	Normalized bool   `json:"normalized"`
	Special    bool   `json:"special"`

	id      int32
	pattern string // Content, normalised if Normalized is set
}

type addedTokens struct {
	ids         map[string]int32
	byID        map[int32]*addedToken
	special     map[string]bool
	beyondModel int  // how many are not in the model's vocabulary
	strips      bool // some token takes in the white space beside it

	raw, normalized matcher
}

// newAddedTokens numbers the tokens as Python does: those that the model lacks
// follow its vocabulary in the order listed, whatever ids the file gives them.
func newAddedTokens(tokens []addedToken, vocab *vocabulary, n normalizer) *addedTokens {
	added := &addedTokens{ids: map[string]int32{}, byID: map[int32]*addedToken{}, special: map[string]bool{}}
	for i := range tokens {
		token := &tokens[i]
		if token.Content == "" {
			continue
		}
		id, known := added.ids[token.Content]
		if !known {
			id, known = vocab.id(token.Content)
		}
		if !known {
			id = int32(vocab.size() + added.beyondModel)
			added.beyondModel++
		}
		token.id, token.pattern = id, token.Content
		if token.Normalized {
			token.pattern = n.apply(token.Content)
		}
		added.ids[token.Content], added.byID[id] = id, token
		added.strips = added.strips || token.LeftStrip || token.RightStrip
		if token.Special {
			added.special[token.Content] = true
		}
	}
	for i := range tokens {
		switch token := &tokens[i]; {
		case token.pattern == "" || added.byID[token.id] != token:
			// Nothing to look for, or listed again later with other flags.
		case token.Normalized:
			added.normalized.insert(token)
		default:
			added.raw.insert(token)
		}
	}
	return added
}

// matcher is a byte trie of added tokens. Node 0 is the root.
type matcher struct {
	starts [256]bool
	edges  map[trieEdge]int32
	ends   map[int32]*addedToken
}

type trieEdge struct{ from, label int32 }

func (m *matcher) insert(token *addedToken) {
	if m.edges == nil {
		m.edges, m.ends = map[trieEdge]int32{}, map[int32]*addedToken{}
	}
	m.starts[token.pattern[0]] = true
	var node int32
	for i := range len(token.pattern) {
		edge := trieEdge{node, int32(token.pattern[i])}
		node = m.edges[edge]
		if node == 0 {
			node = int32(len(m.edges) + 1)
			m.edges[edge] = node
		}
	}
	if m.ends[node] == nil {
		m.ends[node] = token
	}
}

// A tokenFilter says whether a token that is spelled at an offset counts as that token. Nil admits all.
type tokenFilter func(token *addedToken, offset int) bool

// longestAt returns the longest admitted token that starts at an offset, or nil.
func (m *matcher) longestAt(text string, offset int, admits tokenFilter) *addedToken {
	var longest *addedToken
	var node int32
	for i := offset; i < len(text); i++ {
		node = m.edges[trieEdge{node, int32(text[i])}]
		if node == 0 {
			break
		}
		if token := m.ends[node]; token != nil && (admits == nil || admits(token, offset)) {
			longest = token
		}
	}
	return longest
}

// split passes on the tokens in text and the stretches between them with their offsets, in order.
// It stops and returns false as soon as onText does.
func (m *matcher) split(
	text string, admits tokenFilter, onToken func(id int32, start, end int), onText func(string, int) bool,
) bool {
	done := 0
	for next := 0; next < len(text); {
		var token *addedToken
		if m.starts[text[next]] {
			token = m.longestAt(text, next, admits)
		}
		if token == nil {
			next++
			continue
		}
		start := next
		next += len(token.pattern)
		if token.SingleWord && touchesWord(text[:start], text[next:]) {
			continue
		}
		before := text[done:max(done, start)]
		if token.LeftStrip {
			before = strings.TrimRightFunc(before, unicode.IsSpace)
			start = min(done+len(before), next-1)
		}
		if before != "" && !onText(before, done) {
			return false
		}
		end := next
		if token.RightStrip {
			end = len(text) - len(strings.TrimLeftFunc(text[max(done, next):], unicode.IsSpace))
		}
		onToken(token.id, start, end)
		done = max(done, end)
	}
	return done == len(text) || onText(text[done:], done)
}

func touchesWord(before, after string) bool {
	left, _ := utf8.DecodeLastRuneInString(before)
	right, _ := utf8.DecodeRuneInString(after)
	return wordRunes.has(left) || wordRunes.has(right)
}

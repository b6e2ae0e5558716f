package tokenizer

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// EncodeChat returns a model's input for a conversation, laid out by its template.
//
// Only the template can write a control token: a special token, or an added one that looks like a tag or is markup
// in the template. One that is typed in a message, whole or in part, is encoded as text, so a message cannot forge
// a turn. Otherwise the ids are those of the text that [ChatTemplate.Render] gives.
func (t *Tokenizer) EncodeChat(chat *ChatTemplate, messages []Message, opts ChatOptions) (_ Encoding, err error) {
	defer catchPatternFailure(&err)
	if chat == nil {
		return Encoding{}, fmt.Errorf("tokenizer: %w", ErrNoChatTemplate)
	}
	pieces, err := chat.render(messages, opts)
	if err != nil {
		return Encoding{}, err
	}
	var text []byte
	var typed []bool
	for _, piece := range pieces {
		text = append(text, validUTF8(piece.Text)...)
		typed = extend(typed, len(text), piece.Data)
	}
	e := chatEncoder{Tokenizer: t, chat: chat, control: map[int32]bool{}}
	e.encode(prompt{string(text), typed})
	if e.err != nil {
		return Encoding{}, fmt.Errorf("tokenizer: %w", e.err)
	}
	return t.processor.fill(t.processor.single, sequence{ids: e.ids}, sequence{}, EncodeOptions{OmitSpecial: true}), nil
}

// A prompt is text that records, for each byte, whether it was typed in a message.
type prompt struct {
	text  string
	typed []bool
}

func extend(flags []bool, length int, value bool) []bool {
	for len(flags) < length {
		flags = append(flags, value)
	}
	return flags
}

// A chatEncoder follows the stages of [Tokenizer.tokenize] over the whole prompt. Encoding each message
// apart would change the ids where a word or a run of white space crosses into the template's text.
type chatEncoder struct {
	*Tokenizer
	chat    *ChatTemplate
	control map[int32]bool // the answers of isControl so far
	ids     []int32
	err     error
}

func (e *chatEncoder) isControl(id int32) bool {
	token, added := e.added.byID[id]
	if !added {
		return false
	}
	if _, known := e.control[id]; !known {
		e.control[id] = e.chat.isControl(token)
	}
	return e.control[id]
}

func (e *chatEncoder) addToken(id int32, _, _ int) { e.ids = append(e.ids, id) }

func (e *chatEncoder) encode(p prompt) {
	admits := e.untyped(func() []bool { return p.typed })
	e.added.raw.split(p.text, admits, e.addToken, func(text string, offset int) bool {
		e.encodeStretch(prompt{text, p.typed[offset : offset+len(text)]})
		return e.err == nil
	})
}

// untyped admits a control token only if none of it was typed.
func (e *chatEncoder) untyped(typed func() []bool) tokenFilter {
	isBlank := func(r rune) bool { return r == '▁' || unicode.IsSpace(r) }
	return func(token *addedToken, offset int) bool {
		if !e.isControl(token.id) {
			return true
		}
		// A normalised token may begin with the mark for a space, which a message may well supply.
		start := len(token.pattern) - len(strings.TrimLeftFunc(token.pattern, isBlank))
		end := len(strings.TrimRightFunc(token.pattern, isBlank))
		if start >= end {
			start, end = 0, len(token.pattern)
		}
		return !slices.Contains(typed()[offset+start:offset+end], true)
	}
}

// encodeStretch encodes the text between two tokens that are found before normalising.
func (e *chatEncoder) encodeStretch(p prompt) {
	normalized := e.normalizer.apply(p.text)
	var typed []bool
	admits := e.untyped(func() []bool {
		if typed == nil { // few tokenizers have a normalised control token
			typed = e.typedAfterNormalizing(p, normalized)
		}
		return typed
	})
	e.added.normalized.split(normalized, admits, e.addToken, func(text string, offset int) bool {
		first := len(e.ids) == 0 && e.startMark != "" &&
			e.normalizer.align(newAligned(p.text, 0)).origins[offset].start == 0
		return e.splitWords(text, first, func(word string, _ int) bool {
			e.addWord(word)
			return e.err == nil
		})
	})
}

// normalizerContext is how many bytes before a run are normalised with it, to see what the run adds.
const normalizerContext = 64

// typedAfterNormalizing follows each run of typed or untyped bytes through the normalizer.
func (e *chatEncoder) typedAfterNormalizing(p prompt, normalized string) []bool {
	var text []byte
	var typed []bool
	for previous, start := 0, 0; start < len(p.text); {
		end := start + 1
		for end < len(p.text) && p.typed[end] == p.typed[start] {
			end++
		}
		from := max(0, min(previous, start-normalizerContext))
		for !utf8.RuneStart(p.text[from]) {
			from--
		}
		before, after := e.normalizer.apply(p.text[from:start]), e.normalizer.apply(p.text[from:end])
		same := 0
		for same < min(len(before), len(after)) && before[same] == after[same] {
			same++
		}
		// The run may change what came before it, as an accent does. What takes its place is partly typed.
		kept := max(0, len(text)-(len(before)-same))
		text = append(text[:kept], after[same:]...)
		typed = extend(typed[:kept], kept+min(len(before), len(after))-same, true)
		typed = extend(typed, len(text), p.typed[start])
		previous, start = start, end
	}
	if string(text) != normalized {
		e.err = errors.New("after normalising, the messages cannot be told from the template's own text")
		return extend(nil, len(normalized), true)
	}
	return typed
}

// addWord keeps the model from finding a control token in its own vocabulary, as Unigram would.
func (e *chatEncoder) addWord(word string) {
	start := len(e.ids)
	e.ids = e.model.appendIDs(e.ids, word)
	checked := map[int32]bool{}
	for _, id := range e.ids[start:] {
		if !e.isControl(id) || checked[id] {
			continue
		}
		checked[id] = true
		spelling, _ := e.model.vocabulary().token(id)
		if strings.Contains(word, spelling) { // otherwise it stands for an unknown character
			e.ids = e.ids[:start]
			e.addWordAcross(word, spelling)
			return
		}
	}
}

// addWordAcross encodes a word in parts, cut after the first character of each spelling of a token.
func (e *chatEncoder) addWordAcross(word, spelling string) {
	_, size := utf8.DecodeRuneInString(spelling)
	if size == len(spelling) {
		e.err = fmt.Errorf("a message has the control token %q, which the vocabulary cannot spell as text", spelling)
		return
	}
	for i := strings.Index(word, spelling); i >= 0; i = strings.Index(word, spelling) {
		e.addWord(word[:i+size])
		word = word[i+size:]
	}
	e.addWord(word)
}

package tokenizer

import (
	"encoding/json"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A normalizer rewrites text in steps.
type normalizer struct {
	steps []normalizerStep

	// looksAcross is set unless every step treats the text before a space apart from the text after it.
	looksAcross bool
}

// A normalizerStep is one rewrite in two forms, of which the slower keeps track of offsets.
type normalizerStep struct {
	apply func(string) string
	align func(aligned) aligned
}

// eachCharacter makes a step of a rewrite that treats each character alone.
func eachCharacter(rewrite func(string) string) normalizerStep {
	return normalizerStep{rewrite, func(a aligned) aligned { return a.mapCharacters(rewrite) }}
}

func (n *normalizer) add(steps ...normalizerStep) { n.steps = append(n.steps, steps...) }

func (n *normalizer) apply(text string) string {
	for _, step := range n.steps {
		text = step.apply(text)
	}
	return text
}

func (n *normalizer) align(a aligned) aligned {
	for _, step := range n.steps {
		if a.text != "" {
			a = step.align(a)
		}
	}
	return a
}

// plainNormalizers have no settings, and look across no space.
var plainNormalizers = map[string]normalizerStep{
	"NFC": nfc.step(), "NFD": nfd.step(), "NFKC": nfkc.step(), "NFKD": nfkd.step(),
	"Lowercase": eachCharacter(lowercase), "StripAccents": eachCharacter(combiningMarks.remove),
	"Nmt": eachCharacter(cleanForNMT),
}

func (n *normalizer) read(raw json.RawMessage) error {
	parts, err := readParts("normalizer", "normalizers", raw)
	if err != nil {
		return err
	}
	for _, p := range parts {
		step, plain := plainNormalizers[p.kind]
		switch {
		case plain:
			n.add(step)
		case p.kind == "BertNormalizer":
			err = n.addBert(p)
		default:
			step, err = newWholeTextStep(p)
			n.add(step)
			n.looksAcross = true
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func newWholeTextStep(p part) (normalizerStep, error) {
	switch p.kind {
	case "Replace":
		r, err := newReplacer(p)
		return r.step(), err
	case "Strip":
		return newStripper(p)
	case "Precompiled":
		m, err := newCharsMap(p)
		return normalizerStep{m.apply, m.align}, err
	case longestMatchKind:
		m, err := newCharsMap(p)
		return m.longestMatchStep(), err
	case "ByteLevel":
		return eachCharacter(spellBytes), nil
	case "Prepend":
		var spec struct {
			Prefix string `json:"prepend"`
		}
		err := p.settings(&spec)
		return prepender(spec.Prefix), err
	}
	return normalizerStep{}, p.unsupported()
}

func prepender(prefix string) normalizerStep {
	apply := func(text string) string {
		if text == "" {
			return ""
		}
		return prefix + text
	}
	return normalizerStep{apply, func(a aligned) aligned { return a.prepend(prefix) }}
}

func newStripper(p part) (normalizerStep, error) {
	var spec struct {
		Left  bool `json:"strip_left"`
		Right bool `json:"strip_right"`
	}
	err := p.settings(&spec)
	kept := func(text string) (start, end int) {
		if spec.Right {
			text = strings.TrimRightFunc(text, unicode.IsSpace)
		}
		if spec.Left {
			start = len(text) - len(strings.TrimLeftFunc(text, unicode.IsSpace))
		}
		return start, len(text)
	}
	apply := func(text string) string {
		start, end := kept(text)
		return text[start:end]
	}
	return normalizerStep{apply, func(a aligned) aligned { return a.slice(kept(a.text)) }}, err
}

func (n *normalizer) addBert(p part) error {
	spec := struct {
		CleanText    bool  `json:"clean_text"`
		Chinese      bool  `json:"handle_chinese_chars"`
		StripAccents *bool `json:"strip_accents"`
		Lowercase    bool  `json:"lowercase"`
	}{CleanText: true, Chinese: true, Lowercase: true}
	if err := p.settings(&spec); err != nil {
		return err
	}
	if spec.StripAccents == nil {
		spec.StripAccents = &spec.Lowercase
	}
	if spec.CleanText {
		n.add(eachCharacter(cleanText))
	}
	if spec.Chinese {
		n.add(eachCharacter(spaceIdeographs))
	}
	if *spec.StripAccents {
		n.add(nfd.step(), eachCharacter(nonspacingMarks.remove))
	}
	if spec.Lowercase {
		n.add(eachCharacter(lowercase))
	}
	return nil
}

// cleanText deletes control characters and turns the remaining white space into spaces.
func cleanText(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case ' ' <= r && r <= '~':
			return r
		case controlRunes.has(r):
			return -1
		case unicode.IsSpace(r):
			return ' '
		}
		return r
	}, text)
}

// cleanForNMT is SentencePiece's counterpart of cleanText.
func cleanForNMT(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case strings.ContainsRune("\t\n\f\r\u1680\u200b\u200c\u200d\u200e\u200f\u2028\u2029\u2581\ufeff\ufffd", r):
			return ' '
		case 0 < r && r < ' ', r == 0x7f, r == 0x8f, r == 0x9f:
			return -1
		}
		return r
	}, text)
}

// spaceIdeographs makes each Chinese character a word of its own.
func spaceIdeographs(text string) string {
	if isASCII(text) {
		return text
	}
	var spaced strings.Builder
	spaced.Grow(len(text))
	for _, r := range text {
		if isIdeograph(r) {
			spaced.WriteByte(' ')
			spaced.WriteRune(r)
			spaced.WriteByte(' ')
		} else {
			spaced.WriteRune(r)
		}
	}
	return spaced.String()
}

// lowercase maps each character alone, so a final sigma gets no special form.
func lowercase(text string) string {
	if isASCII(text) {
		return strings.ToLower(text)
	}
	// U+0130 is the only letter whose lower case is two characters.
	return strings.Map(toLower, strings.ReplaceAll(text, "\u0130", "i\u0307"))
}

func isASCII(text string) bool {
	for i := range len(text) {
		if text[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

package ops

import (
	"math"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tenon-ml/tenon"
)

func stringConcat(c *call) tensor {
	c.stringTable()
	sides := c.values(0)
	shape := sides[0].plain().asTensor().Equal(sides[1].plain().asTensor()).Shape()
	broadcast := func(v *value) []string {
		texts, _ := c.texts(&value{kind: v.kind, tensor: v.plain().asTensor().BroadcastTo(shape)})
		return texts
	}
	joined, bytes := broadcast(sides[0]), 0
	for i, text := range broadcast(sides[1]) {
		bytes += len(joined[i]) + len(text)
		c.checkMemory(bytes)
		joined[i] += text
	}
	return c.setValue(0, c.stringsValue(joined, shape.Sizes()...))
}

// pattern compiles an expression in RE2's syntax, which is Go's too.
func pattern(text string) *regexp.Regexp {
	compiled, err := regexp.Compile(text)
	if err != nil {
		fail("the pattern %.100q: %w", text, err)
	}
	compiled.Longest()
	return compiled
}

func regexFullMatch(a *attributes) function {
	expression := pattern(a.text("pattern", ""))
	return func(c *call) tensor {
		texts, sizes := c.texts(c.value(0))
		return tenon.Wrap(mapped(texts, func(text string) bool {
			c.step(1 + len(text))
			return slices.Equal(expression.FindStringIndex(text), []int{0, len(text)})
		})).Reshape(sizes...)
	}
}

// padded gives a tensor of those sizes and one more axis, which is as long as the longest of the lists.
func (c *call) padded(lists [][]string, padding string, sizes []int) *value {
	longest := 0
	for _, list := range lists {
		longest = max(longest, len(list))
	}
	all := allocate[string](c.evaluation, times(len(lists), longest))
	for i, list := range lists {
		row := all[i*longest:][:longest]
		for j := copy(row, list); j < longest; j++ {
			row[j] = padding
		}
	}
	return c.stringsValue(all, append(sizes, longest)...)
}

func stringSplit(a *attributes) function {
	delimiter, cuts := a.text("delimiter", ""), a.int("maxsplit", -1)
	if cuts < 0 || cuts == math.MaxInt {
		cuts = math.MaxInt - 1
	}
	split := func(text string) (parts []string) {
		if delimiter != "" && text != "" {
			return strings.SplitN(text, delimiter, cuts+1)
		}
		for text = strings.TrimSpace(text); text != ""; {
			end := strings.IndexFunc(text, unicode.IsSpace)
			if end < 0 || len(parts) == cuts {
				end = len(text)
			}
			parts, text = append(parts, text[:end]), strings.TrimSpace(text[end:])
		}
		return parts
	}
	return func(c *call) tensor {
		texts, sizes := c.texts(c.value(0))
		lists := mapped(texts, split)
		c.set(1, tenon.Wrap(mapped(lists, func(parts []string) int64 { return int64(len(parts)) })).Reshape(sizes...))
		return c.setValue(0, c.padded(lists, "", sizes))
	}
}

func stringNormalizer(a *attributes) function {
	same := func(text string) string { return text }
	changes := map[string]func(string) string{"NONE": same, "LOWER": strings.ToLower, "UPPER": strings.ToUpper}
	change, fold := changes[a.choice("case_change_action", "NONE", "LOWER", "UPPER")], strings.ToLower
	if a.flag("is_case_sensitive") {
		fold = same
	}
	a.ignore("locale") // cases are Unicode's own
	isStopWord := map[string]bool{}
	for _, word := range a.strings("stopwords") {
		isStopWord[fold(word)] = true
	}
	return func(c *call) tensor {
		texts, sizes := c.texts(c.value(0))
		if len(sizes) != 1 && (len(sizes) != 2 || sizes[0] != 1) {
			fail("%w: it takes a vector or one row, not the sizes %v", tenon.ErrShape, sizes)
		}
		if len(isStopWord) > 0 && len(texts) > 0 {
			texts = slices.DeleteFunc(texts, func(text string) bool { return isStopWord[fold(text)] })
			if len(texts) == 0 {
				texts = []string{""}
			}
		}
		sizes[len(sizes)-1] = len(texts)
		return c.setValue(0, c.stringsValue(mapped(texts, change), sizes...))
	}
}

func tokenizer(a *attributes) function {
	const startOfText, endOfText = "\x02", "\x03"
	marks, padding, shortest := a.flag("mark"), a.text("pad_value", ""), a.count("mincharnum", 1)
	cut := tokenCutter(a.strings("separators"), a.text("tokenexp", ""))
	isShort := func(token string) bool { return utf8.RuneCountInString(token) < shortest }
	return func(c *call) tensor {
		texts, sizes := c.texts(c.value(0))
		hasTokens := false
		lists := mapped(texts, func(text string) []string {
			if !utf8.ValidString(text) {
				fail("%w: %.40q is not UTF-8", tenon.ErrValue, text)
			}
			c.step(1 + len(text))
			tokens := slices.DeleteFunc(cut(text), isShort)
			hasTokens = hasTokens || len(tokens) > 0
			return tokens
		})
		if marks && hasTokens {
			for i, tokens := range lists {
				lists[i] = slices.Concat([]string{startOfText}, tokens, []string{endOfText})
			}
		}
		return c.setValue(0, c.padded(lists, padding, sizes))
	}
}

// tokenCutter returns a function that cuts a text at each of the separators in turn, or else finds its tokens.
func tokenCutter(separators []string, token string) func(text string) []string {
	switch {
	case slices.Equal(separators, []string{""}):
		return func(text string) []string { return strings.Split(text, "") }
	case len(separators) == 0 && token == "":
		fail("it needs one of the attributes separators and tokenexp")
	case len(separators) == 0 && token == ".":
		return tokenCutter([]string{""}, "")
	case len(separators) == 0:
		expression := pattern(token)
		return func(text string) []string { return expression.FindAllString(text, -1) }
	}
	expressions := mapped(separators, pattern)
	return func(text string) []string {
		tokens := []string{text}
		for _, expression := range expressions {
			tokens = slices.Concat(mapped(tokens, func(part string) []string { return expression.Split(part, -1) })...)
		}
		return tokens
	}
}

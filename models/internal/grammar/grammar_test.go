package grammar

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/tenon-ml/tenon/tokenizer"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// testVocabulary has each byte as the token of that number, and tokens that span the parts of JSON.
func testVocabulary() *Vocabulary {
	var tokens []string
	for b := range 256 {
		tokens = append(tokens, string([]byte{byte(b)}))
	}
	tokens = append(tokens, strings.Split(`{"|":|": |": "|",|", "|"}|"]|},|}}|]]|[[|[]|{}|""|"a":|"a":1,"a"|a|ab|abc|`+
		`true|null|false|12|00|.5|-0|e+|\n|\"|\\|\u00|\ud8|\u|é|日本|😀| the|hello world|.com|://`, "|")...)
	tokens = append(tokens, "\n  ", "  ", ",\n", "\xe6\x97", "\xa5本", "\xf0\x9f", "\x98\x80\"", "\xed\xa0", "")
	return newVocabulary(tokens, tokens)
}

func testSchemas() []json.RawMessage {
	var schemas []json.RawMessage
	must(0, json.Unmarshal(must(os.ReadFile("testdata/schemas.json")), &schemas))
	return schemas
}

func validator(schema []byte) (*jsonschema.Schema, error) {
	c := jsonschema.NewCompiler()
	c.UseLoader(jsonschema.SchemeURLLoader{})
	c.AssertFormat()
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(schema))
	if err != nil {
		return nil, err
	}
	must(0, c.AddResource("mem:///schema", document))
	return c.Compile("mem:///schema")
}

func validate(t *testing.T, s *jsonschema.Schema, text string) {
	t.Helper()
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err == nil {
		err = s.Validate(value)
	}
	if err != nil || !utf8.ValidString(text) {
		t.Errorf("%q is invalid: %v", text, err)
	}
}

// sample draws up to limit tokens by random logits, which favour tokens that close something more and more.
func sample(t testing.TB, g *Grammar, fresh bool, random *rand.Rand, limit int) (ids []int32, ended bool) {
	v, m := g.vocabulary, g.NewMatcher(fresh)
	end := int32(len(v.later))
	logits := make([]float32, end+1)
	for len(ids) < limit {
		for id, token := range v.later {
			logits[id] = float32(random.ExpFloat64())
			if strings.ContainsAny(token, `"]}`) && !strings.ContainsAny(token, "[{") || token == "null" {
				logits[id] += float32(len(ids)) / 20
			}
		}
		logits[end] = float32(random.ExpFloat64()) + float32(len(ids))/20
		if err := m.Mask(logits, []int32{end}); err != nil {
			t.Fatalf("%s: after %q: %v", g.source.text, v.spell(ids), err)
		}
		id := int32(slices.Index(logits, slices.Max(logits)))
		if id == end {
			return ids, true
		}
		if err := m.Accept(id); err != nil {
			t.Fatalf("%s: after %q: %v", g.source.text, v.spell(ids), err)
		}
		ids = append(ids, id)
	}
	return ids, false
}

func (v *Vocabulary) spell(ids []int32) string {
	var text strings.Builder
	for _, id := range ids {
		text.WriteString(v.later[id])
	}
	return text.String()
}

// accepts feeds text a byte at a time to a grammar of testVocabulary.
func accepts(g *Grammar, text string) bool {
	m := g.NewMatcher(false)
	for _, b := range []byte(text) {
		if m.Accept(int32(b)) != nil {
			return false
		}
	}
	return m.MayEnd()
}

func TestSampledAnswersValidate(t *testing.T) {
	const workers, each = 4, 9 // over 28 schemas, 1,008 answers
	v := testVocabulary()
	for i, schema := range testSchemas() {
		g, reference := must(v.Schema(schema)), must(validator(schema))
		var group sync.WaitGroup
		for worker := range workers {
			group.Go(func() {
				random := rand.New(rand.NewPCG(uint64(i), uint64(worker)))
				for range each {
					ids, ended := sample(t, g, false, random, 2000)
					if !ended {
						t.Errorf("schema %d: %q does not end", i, v.spell(ids))
					}
					validate(t, reference, v.spell(ids))
				}
			})
		}
		group.Wait()
	}
}

// The trie, the shortcut for strings and the shared masks must agree with reading each token in turn.
func TestMasksAgreeWithAccept(t *testing.T) {
	v := testVocabulary()
	schemas := testSchemas()
	patterns := []string{`^[a-z ]{5,30}$`, `^[a-c]{2}[a-z]{3}`, `^.{4,20}$`, `^[a-z]*$`, `^(...)*$`, `^[^b]*b`}
	for _, pattern := range patterns {
		const schema = `{"type":"string","pattern":%q,"minLength":7,"maxLength":14}`
		schemas = append(schemas, fmt.Appendf(nil, schema, pattern))
	}
	for i, schema := range schemas {
		g := must(v.Schema(schema))
		ids, _ := sample(t, g, false, rand.New(rand.NewPCG(uint64(i), 7)), 100)
		m := g.NewMatcher(false)
		for n, next := range ids {
			logits := make([]float32, len(v.later)+70) // padded, as models' are
			must(0, m.Mask(logits, nil))
			for id, logit := range logits {
				want := id < len(v.later) && v.later[id] != "" && g.read(m.state, v.later[id]) != dead &&
					(!g.openKeys || !m.keys.repeats(v.later[id]))
				if want == math.IsInf(float64(logit), -1) {
					t.Fatalf("schema %d after %q: token %d has logit %v", i, v.spell(ids[:n]), id, logit)
				}
			}
			must(0, m.Accept(next))
		}
	}
}

func TestTexts(t *testing.T) {
	const zodEmail = `^(?!\\.)(?!.*\\.\\.)([A-Za-z0-9_'+\\-\\.]*)[A-Za-z0-9_+-]@` +
		`([A-Za-z0-9][A-Za-z0-9\\-]*\\.)+[A-Za-z]{2,}$`
	v := testVocabulary()
	for _, c := range []struct{ schema, good, bad string }{
		{`{"type":"object"}`,
			"{}|{\"a\": 1}| {\"a\":1,\"b\":{\"a\":[1, 2.5e-3]}}|" +
				"{\n  \"a\": [\n    1\n  ]\n}|{\"a\":\"a\",\"b\":[\"a\",\"a\"]}",
			`[]|{"a":1,}|{"a":01}|{"a":1,"a":2}|{"é":1,"\u00e9":2}|{"a":{},"a":1}|` +
				`{  }|{} |{"a":[1,]}|{"a":1 ,"b":1}|` +
				"{\n\n}|{\n" + strings.Repeat(" ", maxIndent+1) + "}"},
		{`{"type":"string"}`, `""|"\u00e9\n\/"|"😀"|"\u001f"`,
			`"\ud800"|"\x"|"\u12"|` +
				"\"\n\"|\"\xc0\x80\"|\"\xe0\x80\x80\"|\"\xed\xa0\x80\"|\"\xf4\x90\x80\x80\"|\"\x80\""},
		{`{"type":"string","minLength":2,"maxLength":2}`, `"😀é"|"\n\u00e9"`, `"é"|"abc"`},
		{`{"properties":{"b":{},"a":{},"c":{}},"required":["a"],"type":"object"}`,
			`{"a":1}|{"b":1,"a":1,"c":1}`, `{}|{"b":1}|{"a":1,"b":1}|{"a":1,"d":1}|{"b":1,"c":1}`},
		{`{"properties":{"ab":{"type":"null"}},"additionalProperties":true}`, `{"ab":null,"a":1,"abc":1}`, `{"ab":1}`},
		{`{"format":"date"}`, `"2024-02-29"|"2000-02-29"|"1999-12-31"`, `"2023-02-29"|"1900-02-29"|"2024-04-31"`},
		{`{"format":"email","pattern":"` + zodEmail + `"}`, `"a.b@c.org"`, `".a@c.org"|"a..b@c.org"`},
		{`{"pattern":"^(?=.*\\d)(?!a).{3}$"}`, `"b1c"`, `"a1c"|"bbc"|"b1\r"`},
		{`{"pattern":"^\\u00e9[\\s-_]\\S[^]$"}`, `"é-x\n"|"é\u00a0xx"`, `"é \u00a0x"|"éAxx"`},
		{`{"pattern":"(?i)k"}`, `"aKa"|"\u212a"`, `"a"`},
		{`{"items":[{"const":1.0}],"additionalItems":{"minimum":1,"exclusiveMinimum":true}}`, `[1,2]`, `[2]|[1,1]`},
		{`{"type":"integer","minimum":1e20}`, `100000000000000000000`, `99999999999999999999`},
		{"\ufeff{\"const\":\"a\"}\r\n", `"a"`, `"b"`},
	} {
		g := must(v.Schema([]byte(c.schema)))
		for want, texts := range map[bool]string{true: c.good, false: c.bad} {
			for text := range strings.SplitSeq(texts, "|") {
				if accepts(g, text) != want {
					t.Errorf("%s: accepting %q is %v", c.schema, text, !want)
				}
			}
		}
	}
}

func TestNumbersAgreeWithArithmetic(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	draw := func() *big.Rat { return big.NewRat(random.Int64N(241)-120, []int64{1, 10, 100}[random.IntN(3)]) }
	v := testVocabulary()
	for range 100 {
		schema := fmt.Sprintf(`{"type":%q,%q:%s,%q:%s%s}`, []string{"number", "integer"}[random.IntN(2)],
			[]string{"minimum", "exclusiveMinimum"}[random.IntN(2)], decimal(draw()),
			[]string{"maximum", "exclusiveMaximum"}[random.IntN(2)], decimal(draw()),
			[]string{"", `,"multipleOf":0.15`, `,"multipleOf":4`}[random.IntN(3)])
		g, err := v.Schema([]byte(schema))
		reference := must(validator([]byte(schema)))
		for range 200 {
			text := decimal(draw())
			want := reference.Validate(json.Number(text)) == nil
			if got := err == nil && accepts(g, text); got != want {
				t.Fatalf("%s: accepting %s is %v (%v)", schema, text, got, err)
			}
		}
	}
}

func TestRegexpAgreesWithPackageRegexp(t *testing.T) {
	v := testVocabulary()
	random := rand.New(rand.NewPCG(3, 4))
	patterns := []string{``, `a|ab`, `(?i)a+É?`, `.{2,3}`, `(?s).*`, `\ba\B1 ?`, `(?m)a$\n^1*`, `[^a]日?"`}
	for _, pattern := range patterns {
		g, reference := must(v.Regexp(pattern)), regexp.MustCompile(`^(?:`+pattern+`)$`)
		for range 20 {
			ids, ended := sample(t, g, false, random, 500)
			if text := v.spell(ids); !ended || !reference.MatchString(text) || !utf8.ValidString(text) {
				t.Errorf("%s gave %q", pattern, text)
			}
		}
		for range 2000 {
			var text string
			for range random.IntN(5) {
				text += string([]rune("ab1 \né日\"")[random.IntN(8)])
			}
			if got := accepts(g, text); got != reference.MatchString(text) {
				t.Fatalf("%s: accepting %q is %v", pattern, text, got)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	v := testVocabulary()
	for schema, want := range map[string]string{
		`{"items":{"uniqueItems":true}}`:          `keyword "uniqueItems" at "#/items"`,
		`{"not":{"type":"null"}}`:                 `keyword "not"`,
		`{"patternProperties":{}}`:                `keyword "patternProperties"`,
		`{"propertyNames":{"maxLength":1}}`:       `keyword "propertyNames"`,
		`{"format":"colour"}`:                     `format "colour"`,
		`{"oneOf":[{"type":"integer"},{}]}`:       `both "#/oneOf/0" and "#/oneOf/1"`,
		`{"$ref":"other.json"}`:                   `$ref "other.json"`,
		`{"$ref":"#/$defs/a"}`:                    "points to nothing",
		`{"anyOf":[{"$ref":"#"}]}`:                "refers to itself",
		`{"type":"text"}`:                         `"#/type" must be`,
		`{"type":"null","type":"string"}`:         "twice",
		`{"minimum":1e999999999}`:                 "exponent",
		`{"multipleOf":123457}`:                   "multipleOf 123457",
		`{"pattern":"(a)\\1"}`:                    `\1`,
		`{"pattern":"a.{40}$"}`:                   "too complex",
		`{"minLength":1e9}`:                       "too complex",
		`{`:                                       "invalid JSON",
		`false`:                                   "no value satisfies",
		`{"enum":[]}`:                             "no value satisfies",
		`{"const":"a","pattern":"b"}`:             "no value satisfies",
		strings.Repeat(" ", maxSchemaBytes) + `1`: "the limit is",

		`{"type":"integer","minimum":0.2,"maximum":0.8}`:                     "no value satisfies",
		`{"type":"string","pattern":"^(aa)*$","minLength":3,"maxLength":3}`:  "no value satisfies",
		`{"type":"object","properties":{"a":{"$ref":"#"}},"required":["a"]}`: "no value satisfies",
		`{"type":"object","required":["a"],"additionalProperties":false}`:    "no value satisfies",
		strings.Repeat(`{"items":`, 200) + `{}` + strings.Repeat(`}`, 200):   "nest",
		`{"allOf":[` + strings.Repeat(`{"anyOf":[{},{}]},`, 30) + `{}]}`:     "too complex",
		`{"pattern":"(` + strings.Repeat("a", 1000) + `){1000}"}`:            "too complex",
	} {
		if _, err := v.Schema([]byte(schema)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %v, want %q", schema, err, want)
		}
	}
	if _, err := v.Schema([]byte(`{"if":{}}`)); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("got %v, want ErrUnsupported", err)
	}
	for _, pattern := range []string{`(`, `a^b`, strings.Repeat("a", maxPatternBytes+1)} {
		if _, err := v.Regexp(pattern); err == nil {
			t.Errorf("%.80s was not refused", pattern)
		}
	}
}

func TestEnding(t *testing.T) {
	m := must(testVocabulary().Regexp("ab?")).NewMatcher(false)
	for i, want := range [][2]bool{{false, false}, {true, false}, {true, true}} {
		logits := make([]float32, 256)
		must(0, m.Mask(logits, []int32{'z', -1, 999}))
		if got := [2]bool{m.MayEnd(), m.MustEnd()}; got != want || (logits['z'] == 0) != want[0] {
			t.Errorf("after %d bytes: may and must end are %v, and the end's logit is %v", i, got, logits['z'])
		}
		if err := m.Accept(int32("abc"[i])); (err != nil) != want[1] {
			t.Errorf("byte %d: %v", i, err)
		}
	}
	if m.Mask(make([]float32, 256), nil) == nil {
		t.Error("a mask that allows nothing gave no error")
	}
}

// Both branches match at every depth, which would double a set of plain stacks each time.
func TestDeepAmbiguityInBoundedMemory(t *testing.T) {
	const depth = 5000
	g := must(testVocabulary().Schema([]byte(
		`{"type":"array","anyOf":[{"items":{"$ref":"#"}},{"items":{"$ref":"#"},"maxItems":1}]}`)))
	if !accepts(g, strings.Repeat("[", depth)+strings.Repeat("]", depth)) {
		t.Error("the text was not accepted")
	}
	if a := &g.automaton; a.bytes > maxCacheBytes || len(a.states) >= int(a.lastID) {
		t.Errorf("the cache holds %d bytes, and %d of %d states", a.bytes, len(a.states), a.lastID)
	}
}

func TestTokenizersDecodeWhatWasMatched(t *testing.T) {
	const pattern = ` ?[a-z]{2} [é-ü日本]{1,3}( \w+)?`
	reference := regexp.MustCompile("^" + pattern + "$")
	for _, name := range []string{"gpt2", "qwen", "llama2", "mistral", "unigram-bytes"} {
		tok := must(tokenizer.Load("../../../tokenizer/testdata/" + name + ".json"))
		v := must(NewVocabulary(tok))
		random := rand.New(rand.NewPCG(5, 6))
		for _, pattern := range []string{pattern, pattern[2:], " " + pattern[2:]} {
			for range 10 {
				ids, _ := sample(t, must(v.Regexp(pattern)), true, random, 500)
				text := must(tok.Decode(ids, tokenizer.DecodeOptions{}))
				if !reference.MatchString(text) || !regexp.MustCompile("^"+pattern).MatchString(text) {
					t.Errorf("%s: %s gave %q", name, pattern, text)
				}
			}
		}
		for id := range int32(len(v.later)) {
			skip := tokenizer.DecodeOptions{SkipSpecial: true}
			if v.later[id] != "" && must(tok.Decode([]int32{id, id}, skip)) == "" {
				t.Errorf("%s: special token %d has text", name, id)
			}
		}
	}
}

func Fuzz(f *testing.F) {
	for _, schema := range testSchemas() {
		f.Add(string(schema), uint64(0))
	}
	f.Add(`(?i)[a-f]+\b.{1,3}|日本`, uint64(0))
	v := testVocabulary()
	f.Fuzz(func(t *testing.T, source string, seed uint64) {
		random := rand.New(rand.NewPCG(seed, 0))
		if g, err := v.Regexp(source); err == nil {
			ids, ended := sample(t, g, false, random, 100)
			reference := regexp.MustCompile(source)
			reference.Longest()
			if text := v.spell(ids); ended && reference.FindString(text) != text {
				t.Errorf("%q does not match", text)
			}
		}
		g, err := v.Schema([]byte(source))
		if err != nil {
			return
		}
		ids, ended := sample(t, g, false, random, 200)
		// The validator reads patterns in Go's dialect, which has fewer spaces.
		reference, err := validator([]byte(source))
		if ended && err == nil && !strings.Contains(source, `\\s`) {
			validate(t, reference, v.spell(ids))
		}
	})
}

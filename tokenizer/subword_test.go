package tokenizer

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
)

// Quadratic work on any of these would take minutes.
func TestLongWordsComeBackWhole(t *testing.T) {
	for _, name := range []string{"gpt2", "llama3", "llama2", "unigram-bytes"} {
		tok := must(Load("testdata/" + name + ".json"))
		for _, unit := range []string{"a", " ", "7", "中", "\n "} {
			if name == "unigram-bytes" && unit == " " {
				continue // its normalizer shortens runs of spaces
			}
			text := strings.Repeat(unit, 1<<17/len(unit)) + "."
			if must(tok.Decode(must(tok.Encode(text, EncodeOptions{})).IDs, DecodeOptions{SkipSpecial: true})) != text {
				t.Errorf("%s changed a run of %q", name, unit)
			}
		}
	}
}

func TestScannersMatchTheirPatterns(t *testing.T) {
	alphabet := []rune("   \n\r\t\u00a0''sSſlLrevé中12½.!😀")
	random := rand.New(rand.NewPCG(1, 2))
	for source, scan := range scanners {
		find, ok := translatePattern(source)
		if !ok {
			t.Fatalf("%s is refused", source)
		}
		for range 10_000 {
			runes := make([]rune, 1+random.IntN(6))
			for i := range runes {
				runes[i] = alphabet[random.IntN(len(alphabet))]
			}
			text := string(runes)
			if start, end := find(text); start != 0 || end != scan(text) {
				t.Fatalf("%s matches %q from %d to %d, and its scanner to %d", source, text, start, end, scan(text))
			}
		}
	}
}

func TestStreamGivesEachCharacterOnceItIsWhole(t *testing.T) {
	tok := must(Load("testdata/gpt2.json"))
	stream := tok.NewStream(DecodeOptions{SkipSpecial: true})
	var pieces []string
	for _, r := range spellBytes("a中\xe4") {
		id, _ := tok.ID(string(r))
		if _, err := stream.Add(id, -1); err == nil {
			t.Error("id -1 was accepted")
		}
		pieces = append(pieces, must(stream.Add(id)))
	}
	if got := strings.Join(append(pieces, stream.Flush()), "|"); got != "a|||中||\ufffd" {
		t.Errorf("got %q", got)
	}
}

// TENON_TOKENIZER names a tokenizer.json to measure in place of the small one.
func BenchmarkEncode(b *testing.B) {
	tok := must(Load(cmp.Or(os.Getenv("TENON_TOKENIZER"), "testdata/gpt2.json")))
	prose := string(must(os.ReadFile("../LICENSE")))
	for _, input := range [][2]string{{"prose", prose}, {"word", "abc"}, {"spaces", " "}} {
		for _, size := range []int{100_000, 1_000_000} {
			text := strings.Repeat(input[1], size/len(input[1]))
			b.Run(fmt.Sprintf("%s/%d", input[0], size), func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					must(tok.Encode(text, EncodeOptions{}))
				}
			})
		}
	}
}

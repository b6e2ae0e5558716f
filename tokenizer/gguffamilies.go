package tokenizer

// ggufFamily is what a value of tokenizer.ggml.pre implies about the tokenizer.json that it came from.
type ggufFamily struct {
	names                          []string
	words                          preTokenizer
	pattern                        string // that finds the words, if no scanner does
	composes, ignoreMerges, addBOS bool
}

// The parts of patterns that split words where their case changes.
const (
	wordOpening  = `[^\r\n\p{L}\p{N}]?`
	upperLetters = `[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]`
	lowerLetters = `[\p{Ll}\p{Lm}\p{Lo}\p{M}]`
	lowerWord    = wordOpening + upperLetters + `*` + lowerLetters + `+`
	upperWord    = wordOpening + upperLetters + `+` + lowerLetters + `*`
	contraction  = `(?i:'s|'t|'re|'ve|'m|'ll|'d)`
	casedSymbols = ` ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+` + spaceTail
)

var ggufFamilies = []ggufFamily{
	{names: []string{"gpt-2", "phi-2"}, words: isolate(scanner(scanGPT2).find)},
	{
		names: []string{"smollm", "starcoder", "refact", "command-r", "codeshell"},
		words: chained{first: isolate(findDigit), second: isolate(scanner(scanGPT2).find)},
	},
	{
		names: []string{"llama-bpe", "llama3", "llama-v3", "lfm2"},
		words: isolate(scanner(scanLlama3).find), ignoreMerges: true, addBOS: true,
	},
	{names: []string{"dbrx", "smaug-bpe"}, words: isolate(scanner(scanLlama3).find)},
	{names: []string{"qwen2", "deepseek-r1-qwen"}, words: isolate(scanner(scanQwen2).find), composes: true},
	{
		names: []string{"qwen35"}, composes: true,
		pattern: contraction + `|` + wordOpening + `[\p{L}\p{M}]+|\p{N}|` +
			` ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+` + spaceTail,
	},
	{
		names: []string{"tekken", "pixtral"}, ignoreMerges: true, addBOS: true,
		pattern: lowerWord + `|` + upperWord + `|\p{N}|` + casedSymbols,
	},
	{
		names:   []string{"gpt-4o"},
		pattern: lowerWord + contraction + `?|` + upperWord + contraction + `?|\p{N}{1,3}|` + casedSymbols,
	},
}

func (f ggufFamily) splitter() (preTokenizer, error) {
	if f.words != nil {
		return f.words, nil
	}
	find, err := patternSpec{Regex: f.pattern}.compile(ggufPrefix + "pre")
	return &patternSplitter{find: find, behavior: isolated}, err
}

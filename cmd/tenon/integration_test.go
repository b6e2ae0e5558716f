//go:build integration && linux

package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon/hub"
	"github.com/tenon-ml/tenon/tokenizer"
)

func TestEmbedPeaksUnderTwoAndAHalfTimesTheWeights(t *testing.T) {
	const name, lines = "sentence-transformers/all-MiniLM-L6-v2", 200
	files := must(hub.Open(t.Context(), name, hub.Options{}))
	weights := must(os.Stat(must(files.Path(t.Context(), "model.safetensors")))).Size()
	words := must(tokenizer.Load(must(files.Path(t.Context(), "tokenizer.json"))))

	// Words from the whole vocabulary touch its table's pages, and many lengths make many traces.
	var input strings.Builder
	rng := rand.New(rand.NewPCG(1, 1))
	for range lines {
		for range rng.IntN(1 + rng.IntN(300)) {
			word, _ := words.Token(rng.Int32N(int32(words.VocabSize())))
			input.WriteString(word + " ")
		}
		input.WriteString("\n")
	}
	binary := filepath.Join(t.TempDir(), "tenon")
	if output, err := exec.Command("go", "build", "-o", binary, ".").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	cmd := exec.CommandContext(t.Context(), binary, "embed", name, "--long-texts", "truncate")
	cmd.Stderr = os.Stderr
	in, out := must(cmd.StdinPipe()), bufio.NewReader(must(cmd.StdoutPipe()))
	must(0, cmd.Start())
	go func() { _, _ = io.WriteString(in, input.String()) }() // a failure shows as missing lines
	for range lines {
		must(out.ReadString('\n'))
	}
	// This is read while the command waits for more, since its resource usage would count this process's peak too.
	_, peak, _ := strings.Cut(string(must(os.ReadFile(fmt.Sprintf("/proc/%d/status", cmd.Process.Pid)))), "VmHWM:")
	ratio := float64(must(strconv.Atoi(strings.Fields(peak)[0]))<<10) / float64(weights)
	must(0, errors.Join(in.Close(), cmd.Wait()))
	if t.Logf("the peak is %.2f times the weights", ratio); ratio >= 2.5 {
		t.Fail()
	}
}

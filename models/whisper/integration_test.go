//go:build integration

package whisper

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tenon-ml/tenon/audio"
	"github.com/tenon-ml/tenon/internal/base/textfile"
	"github.com/tenon-ml/tenon/internal/testing/pythontest"
)

const (
	shortSpeech  = "The quick brown fox jumps over the lazy dog. Then it runs home through the forest."
	germanSpeech = "Guten Morgen. Heute ist das Wetter sehr schön, und wir gehen mit den Kindern in den Park."
	longSpeech   = `Good evening, and welcome to the news. The government announced today that it will build three new
		bridges over the river. Work begins in the spring, and should be finished in four years. In other news, a
		small town in the north has opened a library for children. More than two thousand people came on the first
		day. The weather tomorrow will be cold and windy, with some rain in the afternoon. Drivers are asked to take
		care on the mountain roads. That is all for this evening. Thank you for listening, and good night.`
)

func speak(t *testing.T, path, voice, text string) {
	t.Helper()
	raw := filepath.Join(t.TempDir(), "raw.wav")
	for _, command := range [][]string{
		{"espeak-ng", "-v", voice, "-s", "130", "-w", raw, strings.Join(strings.Fields(text), " ")},
		{"sox", "-R", raw, "-r", "16000", path, "gain", "-3"},
	} {
		if out, err := exec.CommandContext(t.Context(), command[0], command[1:]...).CombinedOutput(); err != nil {
			t.Fatalf("%s: %v\n%s", command[0], err, out)
		}
	}
}

func TestTinyMatchesTransformers(t *testing.T)     { comparePublished(t, "openai/whisper-tiny") }
func TestSlowBaseMatchesTransformers(t *testing.T) { comparePublished(t, "openai/whisper-base") }

func comparePublished(t *testing.T, name string) {
	folder := t.TempDir()
	speak(t, filepath.Join(folder, "english.wav"), "en-us", shortSpeech)
	speak(t, filepath.Join(folder, "german.wav"), "de", germanSpeech)
	speak(t, filepath.Join(folder, "long.wav"), "en-us", longSpeech)
	pythontest.Run(t, "../../tools/reference/seq2seq_cases.py", "speech", folder, name)
	var cases map[string][]hearing
	must(0, textfile.ReadJSON(filepath.Join(folder, "speech.json"), &cases))
	if len(cases[name]) == 0 {
		t.Fatal("there are no cases")
	}
	m := must(Load(t.Context(), name, Options{}))
	for _, h := range cases[name] {
		path := filepath.Join(folder, h.File)
		segments := must(collect(m.TranscribeFile(t.Context(), path, h.TranscribeOptions)))
		h.check(t, m, must(audio.Load(t.Context(), path, audio.Options{Rate: SampleRate})), segments)
		t.Log(h.File, segments)
	}
}

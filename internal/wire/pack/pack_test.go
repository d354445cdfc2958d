package pack_test

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/auditsift/auditsift/internal/wire/pack"
)

func TestWhatIsWrittenIsReadUnlessItIsCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		signed, text, unsigned := rapid.Int64().Draw(t, "signed"), rapid.StringN(0, 200, -1).Draw(t, "text"), rapid.Uint64().Draw(t, "unsigned")
		written := pack.Text(pack.Uint(pack.Text(pack.Int(nil, signed), text), unsigned), []byte(text))
		whole := pack.Reader[string]{Rest: string(written)}
		if whole.Int() != signed || whole.Text() != text || whole.Uint() != unsigned || whole.Text() != text || whole.Short || whole.Rest != "" {
			t.Fatalf("%x is misread", written)
		}
		cut := pack.Reader[[]byte]{Rest: written[:rapid.IntRange(0, len(written)-1).Draw(t, "cut")]}
		cut.Int()
		cut.Text()
		cut.Uint()
		cut.Text()
		if !cut.Short {
			t.Fatal("the cut goes unnoticed")
		}
	})
}

package screen

import (
	"testing"

	"github.com/charmbracelet/x/ansi"
)

func TestAFrameFitsItsTerminal(t *testing.T) {
	for _, c := range []struct {
		width, height int
		want          string
	}{{0, 0, "title\n12345678\nlast"}, {7, 3, "title\n123456\n78"}} {
		if got := ansi.Strip(frame("title\n12345678\nlast", c.width, c.height)); got != c.want {
			t.Errorf("%d by %d: got %q, want %q", c.width, c.height, got, c.want)
		}
	}
}

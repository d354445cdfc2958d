//go:build programs

package dashboard_test

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/auditsift/auditsift/internal/testkit/expect"
)

// browser is a headless Chromium with one tab. It fails the test on an exception,
// a breach of the page's policy, or a request outside the page's own folder.
type browser struct {
	t    *testing.T
	ctx  context.Context
	home string
}

const desktopWidth, phoneWidth, windowHeight = 1440, 360, 900

func open(t *testing.T, home string) *browser {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.DisableGPU, chromedp.Flag("disable-component-update", true),
		chromedp.Flag("hide-scrollbars", true))
	ctx, stopBrowser := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), options...)
	t.Cleanup(stopBrowser)
	ctx, closeTab := chromedp.NewContext(ctx)
	b := &browser{t, ctx, home}
	b.resize(desktopWidth, windowHeight)

	messages, requests := chromedp.Console(ctx), chromedp.Events(ctx, network.RequestWillBeSent)
	var watchers sync.WaitGroup
	watchers.Go(func() {
		for message, err := range messages {
			// Tests provoke failed requests, which the page must report by itself.
			if err == nil && message.Source != "network" {
				t.Errorf("the console says: %s", message)
			}
		}
	})
	watchers.Go(func() {
		for sent, err := range requests {
			if err == nil && !strings.HasPrefix(sent.Request.URL, home) && !strings.HasPrefix(sent.Request.URL, "data:") {
				t.Errorf("the page asked for %s", sent.Request.URL)
			}
		}
	})
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the page at %s says:\n%s", b.fragment(), b.text("body"))
		}
		_ = chromedp.Cancel(ctx) // If it does not close, it is killed.
		closeTab()
		watchers.Wait()
	})
	b.do(chromedp.Navigate(home))
	b.await("h1", "")
	return b
}

func (b *browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	expect.OK(b.t, chromedp.Do(b.ctx, steps...))
}

// evaluate puts the arguments into the script as string literals.
func evaluate[T any](b *browser, script string, args ...string) T {
	b.t.Helper()
	for _, arg := range args {
		literal, err := json.Marshal(arg)
		expect.OK(b.t, err)
		script = strings.Replace(script, "%s", string(literal), 1)
	}
	result, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](script, chromedp.EvalAwaitPromise))
	expect.OK(b.t, err)
	return result
}

func (b *browser) resize(width, height int64) {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(width, height))
}

func (b *browser) prefer(scheme string) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
	expect.OK(b.t, err)
}

// visit returns once the page has drawn all that the fragment names.
func (b *browser) visit(fragment string) {
	b.t.Helper()
	evaluate[chromedp.Void](b, `new Promise((drawn) => {
		addEventListener("hashchange", () => drawn(), {once: true});
		const before = location.hash;
		location.hash = %s;
		if (location.hash === before) drawn();
	})`, fragment)
	b.awaitAll(".loading")
}

func (b *browser) fragment() string { return evaluate[string](b, "location.hash") }

func (b *browser) texts(selector string) []string {
	b.t.Helper()
	return evaluate[[]string](b, `[...document.querySelectorAll(%s)].map((e) => e.innerText.replace(/\s+/g, " ").trim())`, selector)
}

func (b *browser) text(selector string) string { return strings.Join(b.texts(selector), "\n") }

// await waits until the selector's elements have all the parts between them.
func (b *browser) await(selector string, parts ...string) {
	b.t.Helper()
	expect.Eventually(b.t, fmt.Sprintf("%s has %q", selector, parts), func() bool {
		text := b.text(selector)
		return text != "" && !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
	})
}

// awaitAll waits until the selector's elements are exactly these.
func (b *browser) awaitAll(selector string, texts ...string) {
	b.t.Helper()
	expect.Eventually(b.t, fmt.Sprintf("%s is %q", selector, texts), func() bool { return slices.Equal(b.texts(selector), texts) })
}

// click uses the mouse, so it misses what is hidden or covered.
func (b *browser) click(label string) {
	b.t.Helper()
	var centre []float64
	expect.Eventually(b.t, "there is a link or button "+label, func() bool {
		// A control that has moved since the last look was on a page that has been replaced.
		before := centre
		centre = evaluate[[]float64](b, `{
			const controls = (document.querySelector("dialog") ?? document).querySelectorAll("a, button");
			const control = [...controls].find((e) => (e.ariaLabel ?? e.innerText.replace(/\n[\d,]+$/, "")) === %s);
			control?.scrollIntoView({block: "nearest"});
			const box = control?.getClientRects()[0];
			box ? [box.x + box.width / 2, box.y + box.height / 2] : [];
		}`, label)
		return len(centre) > 0 && slices.Equal(before, centre)
	})
	b.do(chromedp.MouseClickXY(centre[0], centre[1]))
}

func (b *browser) press(keys string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys))
}

// search uses the shortcut. Its key is one event, as on a keyboard, which the page can keep from being typed.
func (b *browser) search(text string) {
	b.t.Helper()
	b.await(".filters")
	_, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, input.DispatchKeyEventParams{Type: input.DispatchKeyEventTypeKeyDown, Key: "/", Text: "/"})
	expect.OK(b.t, err)
	b.press(text)
}

func (b *browser) choose(name, value string) {
	b.t.Helper()
	evaluate[chromedp.Void](b, `{
		const select = document.getElementsByName(%s)[0];
		select.value = %s;
		select.dispatchEvent(new Event("change"));
	}`, name, value)
}

func (b *browser) focused() string {
	return evaluate[string](b, "document.activeElement.value || document.activeElement.innerText")
}

// expectToFit resizes the window, and wants no sideways scrolling.
func (b *browser) expectToFit(width int64) {
	b.t.Helper()
	b.resize(width, windowHeight)
	expect.Equal(b.t, "width of "+b.fragment(), evaluate[int64](b, "document.documentElement.scrollWidth"), width)
}

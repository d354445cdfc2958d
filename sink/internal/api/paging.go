package api

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/auditsift/auditsift/internal/finding"
	"github.com/auditsift/auditsift/internal/service"
	"github.com/auditsift/auditsift/internal/wire"
)

// These are the default and the largest number of items on a page.
const defaultLimit, maxLimit = 100, 1000

// sortKey orders items by severity, worst first, and then by names. It leaves counts out,
// because they change between pages, and an item that moved would be listed twice or not at
// all.
func sortKey(severity string, names ...string) string {
	return strconv.Itoa(9-finding.SeverityRank(severity)) + strings.Join(names, "\x00")
}

// writePage sorts items in place by key, and writes the page that the query's limit and next
// parameters select. name is the JSON key of the list.
func writePage[M proto.Message](w http.ResponseWriter, query url.Values, name string, items []M, key func(M) string) {
	limit, err := strconv.Atoi(cmp.Or(query.Get("limit"), strconv.Itoa(defaultLimit)))
	if err != nil || limit < 1 {
		service.WriteError(w, http.StatusBadRequest, fmt.Errorf("limit must be a whole number from 1; a page holds at most %d", maxLimit))
		return
	}
	after, err := base64.RawURLEncoding.DecodeString(query.Get("next"))
	if err != nil {
		service.WriteError(w, http.StatusBadRequest, errors.New("next must be the value from the previous page"))
		return
	}
	items = slices.DeleteFunc(items, func(item M) bool { return key(item) <= string(after) })
	slices.SortFunc(items, func(a, b M) int { return strings.Compare(key(a), key(b)) })
	shown := items[:min(len(items), limit, maxLimit)]
	body := map[string]json.RawMessage{name: wire.MarshalJSONList(shown)}
	if len(shown) < len(items) {
		lastKey := key(shown[len(shown)-1])
		body["next"] = strconv.AppendQuote(nil, base64.RawURLEncoding.EncodeToString([]byte(lastKey)))
	}
	service.WriteJSON(w, http.StatusOK, body)
}

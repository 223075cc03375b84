package simulator

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// object is a JSON object in an answer. The contract test pins the keys and their types.
type object = map[string]any

type request struct {
	id    string // the path's second segment
	last  string // the path's last segment
	query url.Values
	body  []byte
}

type reply struct {
	status int
	code   string
	format Format
	body   any           // an object, or for UKS also a bare array
	hold   time.Duration // how long the answer takes, with the action already done
}

func ok(body object) (reply, error) { return reply{status: http.StatusOK, body: body}, nil }

var routes = []struct {
	method, pattern string
	handle          func(*Simulator, request) (reply, error)
}{
	{"GET", "/server", (*Simulator).listServers},
	{"POST", "/server", (*Simulator).createServer},
	{"GET", "/server/*", onServer((*Simulator).getServer)},
	{"PUT", "/server/*", onServer((*Simulator).modifyServer)},
	{"DELETE", "/server/*", onServer((*Simulator).deleteServer)},
	{"POST", "/server/*/stop", onServer((*Simulator).stopServer)},
	{"POST", "/server/*/start", onServer((*Simulator).startServer)},
	{"POST", "/server/*/restart", onServer((*Simulator).restartServer)},
	{"POST", "/server/*/storage/attach", onServer((*Simulator).attachStorage)},
	{"POST", "/server/*/storage/detach", onServer((*Simulator).detachStorage)},
	{"GET", "/server/*/firewall_rule", onServer((*Simulator).listFirewallRules)},
	{"POST", "/server/*/firewall_rule", onServer((*Simulator).addFirewallRule)},
	{"PUT", "/server/*/firewall_rule", onServer((*Simulator).replaceFirewallRules)},
	{"GET", "/storage", (*Simulator).getStorage},
	{"POST", "/storage", (*Simulator).createStorage},
	{"GET", "/storage/*", (*Simulator).getStorage},
	{"PUT", "/storage/*", onDisk((*Simulator).modifyStorage)},
	{"DELETE", "/storage/*", onDisk((*Simulator).deleteStorage)},
	{"POST", "/storage/*/clone", onDisk(copyStorage(DiskNormal))},
	{"POST", "/storage/*/backup", onDisk(copyStorage(DiskBackup))},
	{"POST", "/storage/*/templatize", onDisk(copyStorage(DiskTemplate))},
	{"GET", "/plan", (*Simulator).listPlans},
	{"GET", "/price", (*Simulator).listPrices},
	{"GET", "/zone", (*Simulator).listZones},
	{"GET", "/device/availability", (*Simulator).getAvailability},
	{"GET", "/account", (*Simulator).getAccount},
	{"GET", "/account/resource-usage", (*Simulator).getUsage},
	{"GET", "/account/billing/summary/*", func(s *Simulator, r request) (reply, error) {
		return s.billingSummary(r.last, r.query.Get("resource_id"))
	}},
	{"GET", "/network", (*Simulator).listNetworks},
	{"GET", "/network/*", (*Simulator).getNetwork},
	{"GET", "/server-group", (*Simulator).listServerGroups},
	{"GET", "/server-group/*", (*Simulator).getServerGroup},
	{"GET", "/kubernetes", (*Simulator).listClusters},
	{"GET", "/kubernetes/plans", (*Simulator).listClusterPlans},
	{"GET", "/kubernetes/*/node-groups", (*Simulator).listNodeGroups},
	{"GET", "/kubernetes/*/node-groups/*", (*Simulator).getNodeGroup},
	{"GET", "/kubernetes/*", onCluster((*Simulator).clusterDetails)},
	{"GET", "/kubernetes/*/kubeconfig", onCluster((*Simulator).clusterKubeconfig)},
}

// ServeHTTP answers one API call. It drops a connection by panicking with http.ErrAbortHandler.
func (s *Simulator) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	call := &Call{Method: r.Method, Path: strings.TrimPrefix(path.Clean(r.URL.Path), "/1.3"), Query: r.URL.Query(), Body: string(body)}
	fault := s.receive(call)

	var answer reply
	if !fault.After {
		s.wait(r.Context(), fault.Hang)
	}
	if fault.After || !fault.replacesAnswer() {
		answer = s.act(r, call, body)
		s.wait(r.Context(), answer.hold)
	}
	if fault.After {
		s.wait(r.Context(), fault.Hang)
	}
	if fault.Drop {
		panic(http.ErrAbortHandler)
	}
	if fault.Status != 0 {
		answer = fault.reply()
	}
	if fault.RetryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int((fault.RetryAfter+time.Second-1)/time.Second)))
	}
	s.answered(call, answer)
	answer.write(w, fault.Oversize)
}

// wait abandons the call if the client hangs up or the simulator closes first.
func (s *Simulator) wait(ctx context.Context, delay time.Duration) {
	if delay <= 0 {
		return
	}
	select {
	case <-time.After(delay):
		return
	case <-ctx.Done():
	case <-s.closed:
	}
	panic(http.ErrAbortHandler)
}

func (s *Simulator) act(r *http.Request, call *Call, body []byte) reply {
	defer s.lock()()
	answer, err := s.route(r, call, body)
	if err != nil {
		answer = errorReply(err)
	}
	answer.hold += s.config.Delays.Latency
	return answer
}

func (s *Simulator) route(r *http.Request, call *Call, body []byte) (reply, error) {
	user, password, basic := r.BasicAuth()
	if r.Header.Get("Authorization") != "Bearer "+s.config.Token &&
		(!basic || user == "" || user != s.config.Username || password != s.config.Password) {
		return reply{}, refuse(http.StatusUnauthorized, "AUTHENTICATION_FAILED", "Authentication failed using the given username and password.")
	}
	err := refuse(http.StatusNotFound, "NOT_FOUND", "The requested resource does not exist.")
	if !strings.HasPrefix(r.URL.Path, "/1.3/") {
		return reply{}, err
	}
	for _, route := range routes {
		if match, _ := path.Match(route.pattern, call.Path); !match {
			continue
		}
		if route.method == r.Method {
			return route.handle(s, request{id: strings.Split(call.Path+"/", "/")[2], last: path.Base(call.Path), query: call.Query, body: body})
		}
		err = refuse(http.StatusMethodNotAllowed, "METHOD_NOT_ALLOWED", "The method is not allowed for this resource.")
	}
	return reply{}, err
}

// write pads the body with white space, so that an oversized answer is still valid JSON.
func (a reply) write(w http.ResponseWriter, padding int) {
	w.Header().Set("Content-Type", map[Format]string{
		Legacy: "application/json; charset=UTF-8", Problem: "application/problem+json", NotJSON: "text/html",
	}[a.format])
	w.WriteHeader(a.status)
	for blank := bytes.Repeat([]byte(" "), min(padding, 1<<16)); padding > 0; padding -= len(blank) {
		if _, err := w.Write(blank[:min(padding, len(blank))]); err != nil {
			return
		}
	}
	if a.format == NotJSON {
		_, _ = io.WriteString(w, "<html><body><h1>"+http.StatusText(a.status)+"</h1></body></html>\n")
	} else if a.body != nil {
		_ = json.NewEncoder(w).Encode(a.body)
	}
}

// decode reads a body of the form {"<envelope>": {...}} and refuses attributes that T lacks.
func decode[T any](r request, envelope string) (T, error) {
	var body map[string]T
	decoder := json.NewDecoder(bytes.NewReader(r.body))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&body)
	value, found := body[envelope]
	switch {
	case err != nil && strings.Contains(err.Error(), "unknown field"):
		return value, refuse(http.StatusBadRequest, "UNKNOWN_ATTRIBUTE", "The request has an %s.", strings.TrimPrefix(err.Error(), "json: "))
	case err != nil || !found || len(body) != 1:
		return value, refuse(http.StatusBadRequest, "REQUEST_INVALID", "The request is not a valid %s object.", envelope)
	}
	return value, nil
}

// number is an integer that UpCloud takes with or without quotes.
type number int

func (n *number) UnmarshalJSON(data []byte) error {
	return json.Unmarshal(bytes.Trim(data, `"`), (*int)(n))
}

var uuidPattern = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// find tells a malformed UUID, which is a 400, from an unknown one.
func find[T any](all map[string]*T, kind, uuid string) (*T, error) {
	if !uuidPattern.MatchString(uuid) {
		return nil, refuse(http.StatusBadRequest, strings.ToUpper(kind)+"_INVALID", "The %s UUID is invalid.", kind)
	}
	if all[uuid] == nil {
		return nil, notFound(kind, uuid)
	}
	return all[uuid], nil
}

// page applies limit and offset.
func page[T any](all []T, query url.Values, maxLimit int, facts Facts) ([]T, error) {
	limit, offset := 25, 0
	if facts.NoDefaultListLimit {
		limit = len(all)
	}
	var err error
	if query.Has("limit") {
		if limit, err = strconv.Atoi(query.Get("limit")); err != nil || limit < 1 || limit > maxLimit && !facts.ClampListLimit {
			return nil, valid(false, "limit")
		}
		limit = min(limit, maxLimit)
	}
	if query.Has("offset") {
		if offset, err = strconv.Atoi(query.Get("offset")); err != nil || offset < 0 {
			return nil, valid(false, "offset")
		}
	}
	all = all[min(offset, len(all)):]
	return all[:min(limit, len(all))], nil
}

// each maps a slice. The result is never nil, so it is written as [] and not as null.
func each[T, U any](all []T, convert func(T) U) []U {
	converted := make([]U, len(all))
	for i, item := range all {
		converted[i] = convert(item)
	}
	return converted
}

func yesNo(flag bool) string {
	if flag {
		return "yes"
	}
	return "no"
}

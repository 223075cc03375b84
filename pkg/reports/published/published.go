// Package published is a built-in list of UpCloud's published plans and prices, for subcommands that run with no
// account. The controller never uses it, as an account's own prices may differ.
package published

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path"

	"github.com/samber/lo"
)

// Transport imitates UpCloud's API from the built-in list, so that the controller's own code can price a node. It opens
// no connection. It reports an account with no quotas, and refuses all other requests with 403.
type Transport struct{}

// RoundTrip implements http.RoundTripper.
func (Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	recorder.Header().Set("Content-Type", "application/json")
	var err error
	switch encoder := json.NewEncoder(recorder); request.Method + " " + path.Clean(request.URL.Path) {
	case "GET /1.3/plan":
		err = encoder.Encode(map[string]map[string][]plan{"plans": {"plan": plans()}})
	case "GET /1.3/zone":
		err = encoder.Encode(map[string]map[string][]zone{"zones": {"zone": lo.Map(Zones, func(id string, _ int) zone { return zone{ID: id, Public: "yes"} })}})
	case "GET /1.3/price":
		err = encoder.Encode(map[string]priceList{"prices": {Currency: Currency, Zones: lo.Map(Zones, func(id string, _ int) zonePrices { return pricesIn(id) })}})
	case "GET /1.3/account":
		_, err = recorder.WriteString(`{"account": {}}`)
	case "GET /1.3/account/resource-usage":
		_, err = recorder.WriteString(`{}`)
	default:
		recorder.WriteHeader(http.StatusForbidden)
		_, err = recorder.WriteString(`{"error": {"error_code": "FORBIDDEN", "error_message": "This needs an account: set UPCLOUD_TOKEN."}}`)
	}
	response := recorder.Result()
	response.Request = request
	return response, err
}

type zone struct {
	ID     string `json:"id"`
	Public string `json:"public"`
}

type priceList struct {
	Currency string       `json:"currency"`
	Zones    []zonePrices `json:"zone"`
}

// zonePrices is the API's flat object, with the zone's name beside one entry for each thing that is sold.
type zonePrices map[string]json.RawMessage

func pricesIn(id string) zonePrices {
	prices := zonePrices{"name": lo.Must(json.Marshal(id))}
	add := func(item string, cents float64) {
		prices[item] = lo.Must(json.Marshal(map[string]float64{"amount": 1, "price": cents}))
	}
	for item, cents := range extras {
		add(item, cents)
	}
	for _, p := range plans() {
		if p.GPUs == 0 || id == GPUZone {
			add("server_plan_"+p.Name, p.cents)
		}
	}
	return prices
}

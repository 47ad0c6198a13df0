// Runs http-cache-tests through a forward proxy, and prints its results as JSON.
// Usage: node cache_suite.mjs SUITE_FOLDER PROXY_PORT
// The suite's own commands will not do: its client knows no proxy, and its origin binds every interface.
import { once } from 'node:events'
import http from 'node:http'
import net from 'node:net'
import { createRequire } from 'node:module'
import { setTimeout as pause } from 'node:timers/promises'
import { pathToFileURL } from 'node:url'

console.log = console.error // The suite's remarks must stay out of the JSON.
const [folder, proxyPort] = process.argv.slice(2)
const load = path => import(pathToFileURL(`${folder}/${path}.mjs`))
const nodeFetch = createRequire(`${folder}/`)('node-fetch')
const config = await load('client/config')
const { makeCacheTest, testResults } = await load('client/test')
const suites = (await load('tests/index')).default

const handlers = {}
for (const name of ['config', 'state', 'test']) handlers[name] = (await load(`server/handle-${name}`)).default
const origin = http.createServer((request, response) => {
  const [, name, ...rest] = new URL(request.url, 'http://suite.test').pathname.split('/')
  if (name in handlers) handlers[name](rest, request, response)
  else response.writeHead(404).end()
})
await once(origin.listen(0, '127.0.0.1'), 'listening')

class ProxyAgent extends http.Agent {
  addRequest (request, options) {
    request.path = `http://${request.getHeader('host')}${request.path}`
    super.addRequest(request, options)
  }

  createConnection () {
    return net.connect(proxyPort, '127.0.0.1')
  }
}

const agent = new ProxyAgent()
let waiting = 0
config.setBaseUrl(`http://suite.test:${origin.address().port}`)
config.setFetch((url, init) => {
  waiting++
  return nodeFetch(url, { ...init, agent }).finally(() => waiting--)
})

const all = suites.flatMap(suite => suite.tests)
// Those for shared caches alone are left out, since a client sees the CSI's private one.
const graded = all.filter(test => !test.browser_only && !test.browser_skip && test.kind !== 'check')
const tests = new Set(graded)
for (const test of tests) test.depends_on?.forEach(id => tests.add(all.find(other => other.id === id)))
const running = []
for (const test of tests) {
  // Some responses are fresh for two seconds only, so no request may stand in a long line.
  while (waiting > 3) await pause(2)
  running.push(makeCacheTest(test))
}
await Promise.all(running)

const results = [...tests].map(test => ({
  id: test.id,
  kind: test.kind ?? 'required',
  is_graded: graded.includes(test),
  depends_on: test.depends_on ?? [],
  failure: testResults[test.id] === true ? null : testResults[test.id].join(': ')
}))
process.stdout.write(JSON.stringify(results), () => process.exit())

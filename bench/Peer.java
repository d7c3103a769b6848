import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.security.MessageDigest;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import org.apache.camel.*;
import org.apache.camel.builder.RouteBuilder;
import org.apache.camel.component.http.HttpComponent;
import org.apache.camel.impl.DefaultCamelContext;
import org.apache.camel.support.processor.idempotent.MemoryIdempotentRepository;
import org.apache.hc.client5.http.entity.mime.MultipartEntityBuilder;
import org.apache.hc.core5.http.ContentType;

/**
 * The benchmark's peer: a one-way copy between two Alfresco servers, as a Camel integrator would write it. It polls
 * the feed, filters, drops repeats by hash, downloads and uploads: one request to each side for each new document.
 *
 * <p>Each line of input is a job, as JSON, and is answered with a line. So later jobs run in a warm JVM.
 */
public class Peer extends RouteBuilder {
    static final ObjectMapper JSON = new ObjectMapper();
    static final String NODES = "/alfresco/api/-default-/public/alfresco/versions/1/nodes/";
    static final String TICKETS = "/alfresco/api/-default-/public/authentication/versions/1/tickets";
    static final String FEED = "/alfresco/service/api/solr/";
    static final String OPTIONS = "?skipResponseHeaders=true&automaticRetriesDisabled=true";
    static final int BATCH = 500;

    record Item(String id, List<String> path, boolean folder, String hash) {
        List<String> above() {
            return path.subList(0, path.size() - 1);
        }

        String name() {
            return path.get(path.size() - 1);
        }
    }

    final JsonNode job;
    final Map<String, String> tickets = new HashMap<>();
    final Map<List<String>, String> folders = new ConcurrentHashMap<>();
    final Semaphore finished = new Semaphore(0);
    final AtomicLong firstDownload = new AtomicLong();
    final AtomicInteger failures = new AtomicInteger();
    ProducerTemplate template;

    Peer(JsonNode job) {
        this.job = job;
    }

    @Override
    public void configure() {
        int consumers = job.get("consumers").asInt();
        getContext().getComponent("http", HttpComponent.class).setConnectionsPerRoute(job.get("connections").asInt());

        from("seda:work?size=10000&blockWhenFull=true&concurrentConsumers=" + consumers)
            .doTry().to("direct:copy")
            .doCatch(Exception.class).log(LoggingLevel.ERROR, "${exception}").process(e -> failures.incrementAndGet())
            .doFinally().process(e -> finished.release())
            .end();

        from("direct:copy")
            .errorHandler(noErrorHandler())
            .idempotentConsumer(header("hash"), MemoryIdempotentRepository.memoryIdempotentRepository(1_000_000))
            .process(e -> {
                firstDownload.compareAndSet(0, System.nanoTime());
                Item item = e.getMessage().getBody(Item.class);
                e.setProperty("item", item);
                request(e.getMessage(), "source", "GET", NODES + item.id() + "/content", null);
            })
            .to(server("source"))
            .process(e -> {
                Item item = e.getProperty("item", Item.class);
                var form = MultipartEntityBuilder.create()
                    .addTextBody("versioningEnabled", job.get("versioned").asText())
                    .addBinaryBody("filedata", e.getMessage().getBody(byte[].class), ContentType.DEFAULT_BINARY, item.name());
                request(e.getMessage(), "target", "POST", NODES + folders.get(item.above()) + "/children", form.build());
                e.getMessage().setHeader(Exchange.HTTP_QUERY, "fields=id");
            })
            .to(server("target"));
    }

    String server(String side) {
        return job.get(side).get("url").asText() + OPTIONS;
    }

    void request(Message message, String side, String method, String path, Object body) {
        message.getHeaders().clear();
        message.setHeader(Exchange.HTTP_METHOD, method);
        message.setHeader(Exchange.HTTP_PATH, path);
        if (path.startsWith(FEED)) {
            message.setHeader("X-Alfresco-Search-Secret", job.get(side).get("tracking_secret").asText());
        } else if (tickets.containsKey(side)) {
            message.setHeader("Authorization", tickets.get(side));
        }
        message.setBody(body);
    }

    JsonNode call(String side, String path, String query, Object json) throws Exception {
        Exchange answer = template.send(server(side), e -> {
            byte[] body = json == null ? null : JSON.writeValueAsBytes(json);
            request(e.getMessage(), side, json == null ? "GET" : "POST", path, body);
            e.getMessage().setHeader(Exchange.CONTENT_TYPE, "application/json");
            e.getMessage().setHeader(Exchange.HTTP_QUERY, query);
        });
        if (answer.getException() != null) {
            throw answer.getException();
        }
        return JSON.readTree(answer.getMessage().getBody(byte[].class));
    }

    void signIn(String side) throws Exception {
        var login = Map.of("userId", job.get(side).get("user"), "password", job.get(side).get("password"));
        String ticket = call(side, TICKETS, null, login).at("/entry/id").asText();
        tickets.put(side, "Basic " + Base64.getEncoder().encodeToString(ticket.getBytes(StandardCharsets.UTF_8)));
    }

    /** The database ids of the nodes that have changed since the job's start time, oldest first. */
    List<Long> poll() throws Exception {
        String query = "maxResults=100000&fromCommitTime=" + job.get("since").asLong();
        List<JsonNode> commits = call("source", FEED + "transactions", query, null).get("transactions").findValues("id");
        var ids = new TreeSet<Long>();
        for (List<JsonNode> page : batches(commits, BATCH)) {
            var filter = Map.of("txnIds", page, "storeProtocol", "workspace", "storeIdentifier", "SpacesStore");
            for (JsonNode row : call("source", FEED + "nodes", null, filter).get("nodes")) {
                if (row.get("status").asText().equals("u")) {
                    ids.add(row.get("id").asLong());
                }
            }
        }
        return new ArrayList<>(ids);
    }

    /** Those of the nodes that are below the job's folder. */
    List<Item> describe(List<Long> ids) throws Exception {
        List<String> top = List.of(job.get("from").asText().substring(1).split("/"));
        var wanted = Map.of("nodeIds", ids, "includeChildIds", false, "includeChildAssociations", false);
        var items = new ArrayList<Item>();
        for (JsonNode row : call("source", FEED + "metadata", null, wanted).get("nodes")) {
            var names = new ArrayList<String>();
            row.at("/namePaths/0/namePath").forEach(name -> names.add(name.asText()));
            if (names.size() > top.size() + 1 && names.subList(1, top.size() + 1).equals(top)) {
                String ref = row.get("nodeRef").asText();
                byte[] state = (ref + row.get("properties")).getBytes(StandardCharsets.UTF_8);
                items.add(new Item(
                    ref.substring(ref.lastIndexOf('/') + 1),
                    names.subList(top.size() + 1, names.size()),
                    row.get("type").asText().equals("cm:folder"),
                    HexFormat.of().formatHex(MessageDigest.getInstance("SHA-256").digest(state))));
            }
        }
        return items;
    }

    /** Many in one request. Each folder on a path is named, so that a document never has to wait for its own. */
    void makeFolders(List<Item> items) throws Exception {
        var missing = new LinkedHashSet<List<String>>();
        for (Item item : items) {
            for (int depth = 1; depth <= item.above().size() + (item.folder() ? 1 : 0); depth++) {
                missing.add(item.path().subList(0, depth));
            }
        }
        missing.removeAll(folders.keySet());
        for (List<List<String>> paths : batches(new ArrayList<>(missing), 100)) {
            var bodies = paths.stream().map(path -> Map.of(
                "name", path.get(path.size() - 1),
                "nodeType", "cm:folder",
                "relativePath", String.join("/", path.subList(0, path.size() - 1)))).toList();
            var made = call("target", NODES + folders.get(List.of()) + "/children", null, bodies).findValues("entry");
            for (int index = 0; index < paths.size(); index++) {
                folders.put(paths.get(index), made.get(index).get("id").asText());
            }
        }
    }

    Map<String, Object> run() throws Exception {
        long started = System.nanoTime();
        signIn("source");
        signIn("target");
        folders.put(List.of(), job.get("to").asText());
        int sent = 0;
        for (List<Long> ids : batches(poll(), BATCH)) {
            List<Item> items = describe(ids);
            makeFolders(items);
            for (Item item : items) {
                if (!item.folder()) {
                    template.sendBodyAndHeader("seda:work", item, "hash", item.hash());
                    sent++;
                }
            }
        }
        finished.acquire(sent);
        long now = System.nanoTime();
        return Map.of(
            "copied", sent - failures.get(), "seconds", (now - started) / 1e9, "copying", (now - firstDownload.get()) / 1e9);
    }

    static <T> List<List<T>> batches(List<T> all, int size) {
        var batches = new ArrayList<List<T>>();
        for (int start = 0; start < all.size(); start += size) {
            batches.add(all.subList(start, Math.min(all.size(), start + size)));
        }
        return batches;
    }

    public static void main(String[] arguments) throws Exception {
        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null; ) {
            try (var camel = new DefaultCamelContext()) {
                Peer peer = new Peer(JSON.readTree(line));
                camel.addRoutes(peer);
                camel.start();
                peer.template = camel.createProducerTemplate();
                System.out.println(JSON.writeValueAsString(peer.run()));
            }
        }
    }
}

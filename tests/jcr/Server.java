import java.net.InetSocketAddress;
import javax.jcr.Repository;
import javax.jcr.SimpleCredentials;
import org.apache.jackrabbit.api.JackrabbitSession;
import org.apache.jackrabbit.api.security.user.Group;
import org.apache.jackrabbit.api.security.user.UserManager;
import org.apache.jackrabbit.core.RepositoryImpl;
import org.apache.jackrabbit.core.config.RepositoryConfig;
import org.apache.jackrabbit.server.remoting.davex.JcrRemotingServlet;
import org.eclipse.jetty.ee8.servlet.ServletContextHandler;
import org.eclipse.jetty.ee8.servlet.ServletHolder;
import org.eclipse.jetty.http.UriCompliance;
import org.eclipse.jetty.server.HttpConnectionFactory;

/** Jackrabbit's remoting on loopback. Arguments: a port, and a folder that holds repository.xml. */
public class Server {
    public static void main(String[] args) throws Exception {
        RepositoryImpl repository = RepositoryImpl.create(RepositoryConfig.create(args[1] + "/repository.xml", args[1]));
        Runtime.getRuntime().addShutdownHook(new Thread(repository::shutdown));
        addPeople((JackrabbitSession) repository.login(new SimpleCredentials("admin", "admin".toCharArray())));

        ServletHolder remoting = new ServletHolder(new JcrRemotingServlet() {
            @Override
            protected Repository getRepository() {
                return repository;
            }
        });
        remoting.setInitParameter("resource-path-prefix", "/server");
        remoting.setInitParameter("home", args[1] + "/uploads");
        remoting.setInitParameter(
            "protectedhandlers-config", "org.apache.jackrabbit.server.remoting.davex.AclRemoveHandler");
        ServletContextHandler context = new ServletContextHandler();
        context.addServlet(remoting, "/server/*");
        var jetty = new org.eclipse.jetty.server.Server(new InetSocketAddress("127.0.0.1", Integer.parseInt(args[0])));
        jetty.getConnectors()[0].getConnectionFactory(HttpConnectionFactory.class).getHttpConfiguration()
            .setUriCompliance(UriCompliance.LEGACY);
        jetty.setHandler(context);
        jetty.start();
    }

    /** Each password is the name and an é. ann is in staff, bob in staff and interns, and cat in no group. */
    static void addPeople(JackrabbitSession session) throws Exception {
        UserManager people = session.getUserManager();
        if (people.getAuthorizable("ann") == null) {
            Group staff = people.createGroup("staff"), interns = people.createGroup("interns");
            staff.addMember(people.createUser("ann", "ann\u00e9"));
            interns.addMember(people.createUser("bob", "bob\u00e9"));
            staff.addMember(interns);
            people.createUser("cat", "cat\u00e9");
        }
        session.logout();
    }
}

import java.net.InetSocketAddress;
import org.apache.chemistry.opencmis.server.impl.CmisRepositoryContextListener;
import org.apache.chemistry.opencmis.server.impl.browser.CmisBrowserBindingServlet;
import org.apache.chemistry.opencmis.server.shared.BasicAuthCallContextHandler;
import org.eclipse.jetty.ee8.servlet.ServletContextHandler;

/** OpenCMIS's browser binding on loopback, at the port given. repository.properties is on the class path. */
public class Server {
    public static void main(String[] args) throws Exception {
        ServletContextHandler context = new ServletContextHandler();
        context.addEventListener(new CmisRepositoryContextListener());
        context.addServlet(CmisBrowserBindingServlet.class, "/browser/*")
            .setInitParameter("callContextHandler", BasicAuthCallContextHandler.class.getName());
        var jetty = new org.eclipse.jetty.server.Server(new InetSocketAddress("127.0.0.1", Integer.parseInt(args[0])));
        jetty.setHandler(context);
        jetty.start();
    }
}
